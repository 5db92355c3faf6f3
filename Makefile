BIN := .venv/bin
READY := .venv/.ready
# Test workers take a core each, so the libraries' own threads would only fight over them.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: install demo results docs tutorials test test-all test-lowest lint types imports tree

install: $(READY)

$(READY): pyproject.toml constraints.txt
	sh .ci/make-venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/twinbayes run coin categorical ridge lasso number_game

results: $(READY)
	$(BIN)/twinbayes run

docs: $(READY) tree
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

tutorials: $(READY)
	$(BIN)/python tools/tutorials.py

# Files run in their own order: xdist would leave those with few, slow tests to the end.
PYTEST := $(ONE_THREAD) $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
	--no-loadscope-reorder

test: $(READY)
	$(PYTEST) -m 'not slow'

test-all: test
	$(PYTEST) -m slow

# The oldest Python and libraries that pyproject.toml admits, in an environment of their own. The
# test tools are added afterwards, and may not move them. TESTS narrows the run.
LOWEST := build/lowest
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(LOWEST)
test-lowest: $(READY)
	$(BIN)/uv venv --quiet --clear --python 3.12 $(LOWEST)
	$(UV_INSTALL) --resolution lowest-direct --editable '.[bambi,cluster,jax]'
	$(BIN)/uv pip freeze --python $(LOWEST) --exclude-editable > $(LOWEST)/versions.txt
	$(UV_INSTALL) --constraints $(LOWEST)/versions.txt --editable '.[test]'
	$(ONE_THREAD) $(LOWEST)/bin/pytest -m 'not slow' $(TESTS)

lint: $(READY) types imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: tree
	cd build/tree && ../../$(BIN)/mypy --config-file ../../pyproject.toml --package twinbayes

imports: tree
	cd build/tree && ../../$(BIN)/lint-imports ../../.importlinter --no-cache

# The package as installed, made of links: mypy, import-linter and editors cannot follow
# the editable install's mapping of analytic/, models/ and experiments/ into twinbayes.
tree:
	@mkdir -p build/tree/twinbayes && find build/tree/twinbayes -maxdepth 1 -type l -delete
	@for path in twinbayes/* analytic models experiments; do \
		ln -sfn "$(CURDIR)/$$path" "build/tree/twinbayes/$${path##*/}"; done
