"""The contenders, behind one interface, so that a case is written once wherever their names agree."""

import contextlib
import functools
import io
import platform
import warnings
from pathlib import Path

import numpy as np


def normal(*shape, seed=0):
    """The same random values in every process."""
    return np.random.default_rng([seed, *shape]).standard_normal(shape, dtype=np.float32)


class Library:
    """A contender. `xp`, `nn`, `F` and `optim` are its namespaces, where it has them."""

    name = module = ""

    def __init__(self, threads=None):
        self.threads = threads

    def describe(self):
        return __import__(self.module).__version__

    def tensor(self, array):
        return array

    def normal(self, *shape, seed=0):
        return self.tensor(normal(*shape, seed=seed))

    def placed(self, model):
        """The model, on the device of this library's tensors."""
        return model

    def cast(self, x, dtype):
        return x.to(getattr(self.xp, dtype))

    def array(self, result):
        return np.asarray(result)

    def context(self, case):
        """What must be in force while a case is built and run."""
        return contextlib.nullcontext()

    def compile(self, function, inputs, precision=None):
        """What this library makes of a function ahead of time, for `bind`."""
        return function

    def bind(self, function, inputs):
        """The call to time."""
        return functools.partial(function, *inputs)


class Singe(Library):
    name = module = "singe"

    def __init__(self, threads=None):
        import singe

        super().__init__(threads)
        self.xp, self.nn, self.F, self.optim = singe, singe.nn, singe.nn.functional, singe.optim
        if singe.features().native:
            self.use_threads(threads)

    def use_threads(self, count):
        self.xp.configure(threads=count)

    def describe(self):
        return f"{super().describe()} {self.xp.features()}"

    def tensor(self, array):
        return self.xp.from_numpy(array).clone()

    def array(self, result):
        result = result[0] if isinstance(result, tuple) else result
        result = result.detach().clone()  # which turns quantized values to floats
        return (result.float() if result.dtype == self.xp.bfloat16 else result).numpy()

    @contextlib.contextmanager
    def context(self, case):
        with self.xp.configure(**case.switches), self.xp.enable_grad() if case.trains else self.xp.no_grad():
            yield

    def compile(self, function, inputs, precision=None):
        return self.xp.onnx.load(function) if isinstance(function, Path) else function

    def bind(self, function, inputs):
        storages = [x.storage for x in inputs if x.ndim > 1]

        def with_new_inputs():
            # singe keeps a matrix packed until it changes, which only weights may profit from.
            for storage in storages:
                storage.count_write()
            return function(*inputs)

        return with_new_inputs if storages else super().bind(function, inputs)


class Compiled(Singe):
    name = "compiled"

    def compile(self, function, inputs, precision=None):
        return self.xp.compile(function, precision=precision)

    bind = Library.bind  # a compiled function never takes its arguments for weights


class NumPy(Library):
    name = module = "numpy"
    xp = np

    def tensor(self, array):
        array.flags.writeable = False  # NumPy would take an array with one reference for a temporary, and reuse it
        return array

    def cast(self, x, dtype):
        return self.tensor(x.astype(dtype, copy=False))


class Python(Library):
    """Lists of floats."""

    name = "python"

    def describe(self):
        return platform.python_version()

    def tensor(self, array):
        return array.tolist()

    def cast(self, x, dtype):
        return x


class PyTorch(Library):
    name = module = "torch"

    def __init__(self, threads=None):
        import torch

        super().__init__(threads)
        self.xp, self.nn, self.F, self.optim = torch, torch.nn, torch.nn.functional, torch.optim
        if threads:
            self.use_threads(threads)
        warnings.filterwarnings("ignore", ".*quantize_per_tensor")  # deprecated, and still its quickest

    def use_threads(self, count):
        self.xp.set_num_threads(count)

    def tensor(self, array):
        return self.xp.from_numpy(array).clone()

    def array(self, result):
        plain = result.dequantize() if result.is_quantized or result.dtype == self.xp.bfloat16 else result
        return plain.detach().numpy()

    def context(self, case):
        return self.xp.inference_mode(not case.trains)


class Engine(PyTorch):
    """Runs a case's PyTorch code, exported, or else the ONNX file that the case gives in place of a function."""

    def __init__(self, threads=None):
        super().__init__(threads=1)  # PyTorch only exports here, and must start no pool
        self.threads = threads

    def array(self, result):
        return result[0]

    def context(self, case):
        return self.xp.no_grad()

    def exported(self, function, inputs):
        if isinstance(function, Path):
            return function
        module, file = self.nn.Module(), io.BytesIO()
        module.forward = lambda *tensors: function(*tensors)  # the exporter would fill in any other parameters
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.xp.onnx.export(module, tuple(inputs), file, opset_version=20, dynamo=False)
        return file.getvalue()


class OnnxRuntime(Engine):
    name = module = "onnxruntime"

    def compile(self, function, inputs, precision=None):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads or 0
        options.log_severity_level = 3
        model = self.exported(function, inputs)
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def bind(self, session, inputs):
        feed = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), inputs, strict=True)}
        return functools.partial(session.run, None, feed)


class OpenVino(Engine):
    name = module = "openvino"

    def compile(self, function, inputs, precision=None):
        import openvino

        core = openvino.Core()
        model = core.read_model(self.exported(function, inputs))
        model.reshape({position: list(x.shape) for position, x in enumerate(inputs)})  # fixed shapes are its fastest
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": self.threads or 0,
            "INFERENCE_PRECISION_HINT": precision or "f32",  # left alone, it takes bf16 where the CPU has it
        }
        return core.compile_model(model, "CPU", settings).create_infer_request()

    def bind(self, request, inputs):
        return functools.partial(request.infer, [x.numpy() for x in inputs], share_inputs=True)


LIBRARIES = {library.name: library for library in (Singe, Compiled, NumPy, PyTorch, OnnxRuntime, OpenVino, Python)}
ENGINES = (OnnxRuntime.name, OpenVino.name)
