.PHONY: compare-jax

# XLA compiles every call, which is nearly all of the time, so it is told not to optimise.
compare-jax: build peers ## Compare random plax calls and gradients with jax.lax; ARGS=-jax.calls=N sets how many of each
	XLA_FLAGS=--xla_backend_optimization_level=0 \
	  go test -C tenzr/plax -timeout 0 -run TestAgainstJAX -jax.python=$(PYTHON) $(ARGS)

.PHONY: collective-answers
COLLECTIVE_ANSWERS = internal/spmd/cases/answers.json

collective-answers: peers ## Record again what JAX's shard_map gives for each collective and its gradients
	XLA_FLAGS=--xla_backend_optimization_level=0 $(PYTHON) internal/spmd/cases/shard_map_answers.py >$(COLLECTIVE_ANSWERS).new
	mv $(COLLECTIVE_ANSWERS).new $(COLLECTIVE_ANSWERS)

.PHONY: transform-answers
TRANSFORM_ANSWERS = tenzr/testdata/transform_answers

transform-answers: peers ## Record again what JAX's vmap, scan, while_loop, cond and custom_vjp give
	XLA_FLAGS=--xla_backend_optimization_level=0 $(PYTHON) $(TRANSFORM_ANSWERS).py >$(TRANSFORM_ANSWERS).new
	mv $(TRANSFORM_ANSWERS).new $(TRANSFORM_ANSWERS).json
