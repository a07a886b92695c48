"""Seeded sampling. A seed gives the same stream of bits on every backend."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "random.continuous": "normal rand rand_like randn randn_like uniform",
        "random.discrete": "bernoulli categorical multinomial randint randint_like randperm",
        "random.generator": "Generator default_generator get_rng_state initial_seed manual_seed seed set_rng_state",
    },
)
