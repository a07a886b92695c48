"""`compile`, and an ONNX model read from bytes. Each value is a list of numbers."""

import singe as sg

nn = sg.nn

BATCHES = 2, 2, 2, 5, 3  # so that the ONNX model is interpreted, compiled for one shape, and compiled for all


def network():
    sg.manual_seed(3)
    return nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.LayerNorm(4), nn.Linear(4, 2))


def batch(size):
    return sg.sin(sg.arange(3.0 * size)).reshape(size, 3)


def flat(tensors):
    return [value for x in tensors for value in x.flatten().tolist()]


def with_a_dynamic_axis(prepare):
    model = network()
    pooled = prepare(lambda x: model(x).reshape(x.shape[0] * 2).softmax(0) * x.shape[0], dynamic=(0,))
    with sg.no_grad():
        return pooled, flat([pooled(batch(size)) for size in (2, 5, 3, 5)])


def training(prepare):
    model = network()
    optimizer = sg.optim.Adam(model.parameters(), lr=0.05)

    @prepare
    def step(x):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), x[:, :2])
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step, flat([step(batch(4)) for _ in range(6)] + list(model.parameters()))


def with_a_replaced_weight(prepare):
    model, x = network(), batch(2)
    fast = prepare(model)
    with sg.no_grad():
        results = [fast(x), fast(x)]
        model[0].weight = nn.Parameter(batch(4))
        results.append(fast(x))
        model[3].weight.mul_(2)
        results.append(fast(x))
    return fast, flat(results)


SCENARIOS = with_a_dynamic_axis, training, with_a_replaced_weight


def main(native, onnx_bytes):
    """What each scenario gives, how many captures that took, and what the model makes of several batches."""
    sg.configure(native=native)
    functions, results = zip(*[scenario(sg.compile) for scenario in SCENARIOS])
    yield results
    yield [getattr(function, "captures", 0) for function in functions]
    model = sg.onnx.load(onnx_bytes)
    yield flat([model(batch(size)) for size in BATCHES])
