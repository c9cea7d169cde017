# Tests, benchmarks, the demonstration and the linters.

SUPPORT      := $(call objects,$(wildcard tests/support/*.c))
UNIT_TESTS   := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))

.PHONY: test test-unit test-programs demo

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(SUPPORT) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -lcmocka -o $@

test: test-unit test-programs

test-unit: $(UNIT_TESTS)
	@failed=0; for test in $^; do echo "$$test"; $$test || failed=1; done; exit $$failed

test-programs: $(PROGRAMS)
	PCMFM_BIN=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -p no:cacheprovider -q -rs tests/programs $(PYTEST_FLAGS)

demo: $(PROGRAMS)
	@PCMFM_BIN=$(abspath $(BUILD)) $(PYTHON) -B tests/programs/demo.py
