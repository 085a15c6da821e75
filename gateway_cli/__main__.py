from gateway_cli.main import main

main()
