ENV := $(CURDIR)/.conda-env
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
# The form compiler needs the environment's C compiler at run time.
RUN := PATH="$(ENV)/bin:$$PATH"

.PHONY: env demo test lint bench

env: .conda-env/.ready

.conda-env/.ready: environment.yml pyproject.toml
	$(if $(CONDA),,$(error Install micromamba, mamba or conda and put it on PATH))
	rm -rf "$(ENV)"
	"$(CONDA)" env create --yes --quiet --prefix "$(ENV)" --file environment.yml
	$(RUN) python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: env
	$(RUN) mpirun -n 2 dolfinx-besov run demos/aquifer/problem.toml --output out/demo --overwrite

test: env
	$(RUN) pytest -q -n 2

lint: env
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) python .ci/import_direction.py

bench: env
	$(RUN) python -m benchmarks.speed

# These two need root and some Debian packages, which their scripts name. CI does not run them.
.PHONY: check-slurm check-container

check-slurm: env
	$(RUN) bash demos/cluster/check.sh

check-container:
	bash docker/check.sh
