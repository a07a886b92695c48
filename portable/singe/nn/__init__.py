"""Neural-network modules, with PyTorch's names, signatures and `state_dict` keys."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "nn.activations": """CELU ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid
            LogSoftmax Mish PReLU ReLU ReLU6 RReLU SELU Sigmoid SiLU Softmax Softmin Softplus Softshrink Softsign
            SwiGLU Tanh Tanhshrink Threshold""",
        "nn.attention": "MultiheadAttention",
        "nn.cache": "KeyValueCache",
        "nn.containers": "ModuleDict ModuleList ParameterDict ParameterList Sequential",
        "nn.convolution": "Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d DeformConv2d",
        "nn.dense": "Bilinear Embedding Linear",
        "nn.dropouts": "AlphaDropout Dropout Dropout1d Dropout2d Dropout3d FeatureAlphaDropout GaussianNoise",
        "nn.functional": ".",
        "nn.init": ".",
        "nn.losses": """BCELoss BCEWithLogitsLoss CosineEmbeddingLoss CosineSimilarity CrossEntropyLoss CTCLoss
            HingeEmbeddingLoss HuberLoss KLDivLoss L1Loss MarginRankingLoss MSELoss NLLLoss PairwiseDistance
            PoissonNLLLoss SmoothL1Loss SoftMarginLoss TripletMarginLoss""",
        "nn.module": "Module",
        "nn.norms": """BatchNorm1d BatchNorm2d BatchNorm3d GroupNorm InstanceNorm1d InstanceNorm2d InstanceNorm3d
            LayerNorm LocalResponseNorm RMSNorm""",
        "nn.padding": """CircularPad1d CircularPad2d CircularPad3d ConstantPad1d ConstantPad2d ConstantPad3d
            ReflectionPad1d ReflectionPad2d ReflectionPad3d ReplicationPad1d ReplicationPad2d ReplicationPad3d
            ZeroPad1d ZeroPad2d ZeroPad3d""",
        "nn.parameter": "Parameter",
        "nn.pooling": """AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AdaptiveMaxPool1d AdaptiveMaxPool2d
            AdaptiveMaxPool3d AvgPool1d AvgPool2d AvgPool3d MaxPool1d MaxPool2d MaxPool3d""",
        "nn.positions": "RotaryEncoding SinusoidalEncoding",
        "nn.quantizing": "quantize",
        "nn.recurrent": "GRU GRUCell LSTM LSTMCell RNN RNNCell",
        "nn.reshaping": """Flatten Fold Identity PixelShuffle PixelUnshuffle Unflatten Unfold Upsample
            UpsamplingBilinear2d UpsamplingNearest2d""",
        "nn.transformer": """Transformer TransformerDecoder TransformerDecoderLayer TransformerEncoder
            TransformerEncoderLayer""",
        "nn.utils": ".",
    },
)
