# The experiment's part of the Makefile.

experiment: experiment-tools
	$(BIN)/python -m bench.experiment

test-experiment: experiment-tools
	$(BIN)/python -m pytest -q -p no:asyncio --timeout 600 bench/experiment

experiment-tools: gateway python node oauth-server services
	ln -sfn ../../sdk/js/node_modules bench/experiment/node_modules
