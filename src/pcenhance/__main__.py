from pcenhance.cli.main import main

main()
