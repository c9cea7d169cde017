# Tests, benchmarks, the demonstration and the linters.

SUPPORT       := $(call objects,$(wildcard tests/support/*.c))
UNIT_TESTS    := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))
BENCH_SOURCES := $(wildcard tests/bench/*.c)
ifeq ($(CUDA),yes)
BENCH_SOURCES += $(wildcard gpu/bench/*.cu)
$(call objects,tests/bench/main.c tests/bench/paper.c tests/bench/solver.c): FILE_FLAGS = -DBENCH_HAS_CUDA
BENCH_LIBS    := -lcusolver
else
BENCH_SOURCES := $(filter-out tests/bench/gpu_%,$(BENCH_SOURCES))
endif
WITH_PROGRAMS = PCMFM_BIN=$(abspath $(BUILD)) $(PYTHON) -B

.PHONY: test test-unit test-programs test-interop test-threads test-gpu-sanitizer bench ber ber-echoes quality tolerances demo lint

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(SUPPORT) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -lcmocka -o $@

$(BUILD)/bench: $(call objects,$(BENCH_SOURCES) $(patsubst %,tests/support/%.c,link direct_msd linear_system)) $(ARCHIVE)
	$(LINK) $^ $(LIBS) $(BENCH_LIBS) -o $@

test: test-unit test-programs

test-unit: $(UNIT_TESTS)
	@failed=0; for test in $^; do echo "$$test"; $$test || failed=1; done; exit $$failed

test-programs: $(PROGRAMS)
	$(WITH_PROGRAMS) -m pytest -p no:cacheprovider -q -rs tests/programs $(PYTEST_FLAGS)

# Programs that others wrote read what ours write. They come from PyPI, into the build folder.
$(BUILD)/interop/ready: tests/programs/interop/requirements.txt
	$(PYTHON) -m venv --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

test-interop: $(PROGRAMS) $(BUILD)/interop/ready
	PCMFM_BIN=$(abspath $(BUILD)) $(BUILD)/interop/bin/python -B \
	    -m pytest -p no:cacheprovider -q tests/programs/interop $(PYTEST_FLAGS)

# The tests that run more than one thread, for a build with SANITIZE=thread.
test-threads: PYTEST_FLAGS += -m threaded
test-threads: test-programs $(BUILD)/tests/daemon/test_ring
	$(BUILD)/tests/daemon/test_ring

# Under racecheck the equalizer's fit takes longer than the host would wait for a GPU, so these
# tests get a build of their own that waits longer.
PATIENT_BUILD := $(BUILD)/patient
PATIENT_TESTS := $(patsubst %.c,$(PATIENT_BUILD)/%,$(wildcard tests/gpu/test_*.c))
test-gpu-sanitizer:
	$(MAKE) BUILD=$(PATIENT_BUILD) NVCCFLAGS="$(NVCCFLAGS) -DGPU_PATIENCE_S=600" $(PATIENT_TESTS)
	for test in $(PATIENT_TESTS); do for tool in memcheck initcheck synccheck racecheck; do \
	    compute-sanitizer --tool $$tool --error-exitcode 1 $$test || exit; done; done

# Sections are parts of one program, or scripts that run the built programs from outside.
BENCH_SCRIPTS := against_gnuradio files live
PROGRAM_SECTIONS = $(filter-out $(BENCH_SCRIPTS),$(SECTIONS))
bench: $(BUILD)/bench $(PROGRAMS)
	@$(if $(SECTIONS),$(if $(PROGRAM_SECTIONS),$< $(PROGRAM_SECTIONS)),$<)
	@for script in $(filter $(BENCH_SCRIPTS),$(or $(SECTIONS),$(BENCH_SCRIPTS))); do \
	    PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/$$script.py || exit; done

ber-echoes: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/echoes.py

ber: $(PROGRAMS) ber-echoes
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/ber.py docs/ber.svg

quality: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/quality.py

tolerances: $(PROGRAMS)
	@PYTHONPATH=tests/programs $(WITH_PROGRAMS) tests/measure/tolerances.py $(SECTIONS)

demo: $(PROGRAMS)
	@$(WITH_PROGRAMS) tests/programs/demo.py

C_FILES    := $(wildcard $(addsuffix /*.c,dsp dsp/* gpu daemon/* tests/*))
CUDA_FILES := $(wildcard gpu/*.cu gpu/*/*.cu)
HEADERS    := $(wildcard $(foreach folder,dsp dsp/* gpu gpu/* daemon/* tests/*,$(folder)/*.h $(folder)/*.cuh))

lint: $(addprefix tidy/,$(C_FILES) $(CUDA_FILES))
	@clang-format --dry-run -Werror $(C_FILES) $(CUDA_FILES) $(HEADERS)
	shellcheck .ci/run
	ruff check --no-cache .
	ruff format --no-cache --check .
	MYPYPATH=tests/programs mypy --strict --cache-dir $(BUILD)/mypy \
	    tests/programs/demo.py tests/measure/*.py

# One file a run: given several, clang-tidy 14 carries state from one to the next.
tidy/%.c:
	@clang-tidy --quiet $*.c -- $(LANGUAGE) $(call on_x86,-march=skylake-avx512)

# Clang's own CUDA headers lag behind the toolkit's, so it reads the emulator's.
tidy/%.cu:
	@clang-tidy --quiet $*.cu -- -xc++ -std=c++17 -I. -Igpu/emulator -DPCMFM_CUDA_ARCHS=\"\"
