from armbench.cli import main

main()
