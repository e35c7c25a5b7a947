from databots.cli import main

main()
