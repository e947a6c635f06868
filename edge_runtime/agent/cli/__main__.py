from edge_runtime.agent.cli import main

main()
