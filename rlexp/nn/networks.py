"""The built-in networks."""

import math

from torch import Tensor, nn
from torchrl.modules import MLP

from rlexp.recipe import Recipe

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU}
IMAGE_FEATURES = 256
LAST_SIDE = 8  # convolutions halve an image until no side is longer


class HalvedLinear(nn.Linear):
    """Multiplies in bfloat16 while it trains. Its weights, its sums and a loaded agent stay in float32."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training:
            return super().forward(inputs)
        return nn.functional.linear(inputs.bfloat16(), self.weight.bfloat16()).float() + self.bias


def mlp(inputs: int, outputs: int, recipe: Recipe) -> nn.Sequential:
    settings = recipe.algo
    hidden = list(settings.net)
    norm = {"norm_class": nn.LayerNorm, "norm_kwargs": [{"normalized_shape": size} for size in hidden]}
    options = norm if settings.layer_norm and hidden else {}
    net = MLP(inputs, outputs, num_cells=hidden, activation_class=ACTIVATIONS[settings.activation], **options)
    if recipe.precision == "bfloat16":
        # The first and last layers are little of the work, and would round observations and values.
        for layer in [layer for layer in net if isinstance(layer, nn.Linear)][1:-1]:
            layer.__class__ = HalvedLinear
    return net


def hidden_output(net: nn.Sequential, inputs: Tensor) -> Tensor:
    """What the last layer reads."""
    for layer in list(net)[:-1]:
        inputs = layer(inputs)
    return inputs


def cnn(channels: int, height: int, width: int) -> nn.Sequential:
    """Fits its strides to the image. Its features lie in [-1, 1], like standardized numbers beside them."""
    layers: list[nn.Module] = []
    while not layers or max(height, width) > LAST_SIDE:
        stride = 2 if max(height, width) > LAST_SIDE else 1
        kernel, stride, padding = (8, 4, 3) if not layers and min(height, width) >= 48 else (3, stride, 1)
        outputs = 64 if layers else 32
        layers += [nn.Conv2d(channels, outputs, kernel, stride, padding), nn.ReLU()]
        channels, (height, width) = (
            outputs,
            ((side + 2 * padding - kernel) // stride + 1 for side in (height, width)),
        )
    summary = nn.Linear(channels * height * width, IMAGE_FEATURES), nn.LayerNorm(IMAGE_FEATURES), nn.Tanh()
    return nn.Sequential(*layers, nn.Flatten(), *summary)


def init_orthogonal(net: nn.Sequential, output_gain: float) -> nn.Sequential:
    layers = [layer for layer in net if isinstance(layer, nn.Linear)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight, output_gain if layer is layers[-1] else math.sqrt(2))
        nn.init.zeros_(layer.bias)
    return net
