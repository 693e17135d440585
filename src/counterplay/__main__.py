from counterplay.cli.main import main

main()
