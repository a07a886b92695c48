"""The functions behind the modules, with PyTorch's names, signatures and defaults."""

from ...core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "nn.functional.activations": """celu elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu
            logsigmoid mish prelu relu relu6 rrelu selu silu softplus softshrink softsign tanhshrink threshold""",
        "nn.functional.attention": "scaled_dot_product_attention",
        "nn.functional.channel_norms": "batch_norm group_norm instance_norm local_response_norm",
        "nn.functional.class_losses": "cross_entropy nll_loss",
        "nn.functional.convolution": "conv1d conv2d conv3d",
        "nn.functional.ctc": "ctc_loss",
        "nn.functional.deformable": "deform_conv2d",
        "nn.functional.dense": "bilinear linear",
        "nn.functional.distances": "cosine_similarity normalize pairwise_distance",
        "nn.functional.dropouts": "alpha_dropout dropout dropout1d dropout2d dropout3d feature_alpha_dropout",
        "nn.functional.embeddings": "embedding",
        "nn.functional.losses": """binary_cross_entropy binary_cross_entropy_with_logits cosine_embedding_loss
            hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss poisson_nll_loss
            smooth_l1_loss soft_margin_loss triplet_margin_loss""",
        "nn.functional.norms": "layer_norm rms_norm",
        "nn.functional.padding": "pad",
        "nn.functional.patches": "fold pixel_shuffle pixel_unshuffle unfold",
        "nn.functional.pooling": """adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d
            adaptive_max_pool2d adaptive_max_pool3d avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d
            max_pool3d""",
        "nn.functional.resizing": "interpolate",
        "nn.functional.sampling": "affine_grid grid_sample",
        "nn.functional.softmaxes": "gumbel_softmax log_softmax softmax softmin",
        "nn.functional.transposed": "conv_transpose1d conv_transpose2d conv_transpose3d",
        "ops.elementwise": "sigmoid tanh",
        "ops.grids": "one_hot",
    },
)
