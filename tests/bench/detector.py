"""A detector with the layers of YOLOv8s: 11 million weights, and 28 GFLOPs at 640x640.

The weights are random, which takes the same time. Batch norms are left out, as an export folds
them into the convolutions.
"""

import torch
from torch import nn

SIDE, CLASSES, BINS = 640, 80, 16
STRIDES = [8, 16, 32]
WIDTH = 32
CANDIDATES = 70  # that pass a threshold of 0.5 in a frame, before suppression


def conv(inputs, outputs, size=1, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2), nn.SiLU())


class Stage(nn.Module):
    """Half of the channels go through a chain of pairs of convolutions. All steps are joined."""

    def __init__(self, inputs, outputs, depth=1, adds=False):
        super().__init__()
        self.part, self.adds = outputs // 2, adds
        self.first = conv(inputs, outputs)
        self.pairs = nn.ModuleList(
            nn.Sequential(*(conv(self.part, self.part, 3) for _ in range(2))) for _ in range(depth)
        )
        self.last = conv((2 + depth) * self.part, outputs)

    def forward(self, x):
        steps = list(self.first(x).split([self.part] * 2, 1))
        for pair in self.pairs:
            steps.append(steps[-1] + pair(steps[-1]) if self.adds else pair(steps[-1]))
        return self.last(torch.cat(steps, 1))


class Pyramid(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.first, self.last = conv(channels, channels // 2), conv(2 * channels, channels)
        self.pool = nn.MaxPool2d(5, 1, 2)

    def forward(self, x):
        steps = [self.first(x)]
        for _ in range(3):
            steps.append(self.pool(steps[-1]))
        return self.last(torch.cat(steps, 1))


def halving(inputs, depth):
    return [conv(inputs, 2 * inputs, 3, 2), Stage(2 * inputs, 2 * inputs, depth, adds=True)]


def branch(inputs, hidden, outputs):
    last = nn.Conv2d(hidden, outputs, 1)
    return nn.Sequential(conv(inputs, hidden, 3), conv(hidden, hidden, 3), last)


def joined(branches, levels):
    """Each size is a constant, as ONNX Runtime would work out any other on the CPU."""
    grids = [
        layers(level).reshape(-1, layers[-1].out_channels, (SIDE // stride) ** 2)
        for layers, level, stride in zip(branches, levels, STRIDES, strict=True)
    ]
    return torch.cat(grids, 2)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        fine, middle, coarse = widths = [4 * WIDTH, 8 * WIDTH, 16 * WIDTH]
        self.to_8 = nn.Sequential(conv(3, WIDTH, 3, 2), *halving(WIDTH, 1), *halving(2 * WIDTH, 2))
        self.to_16 = nn.Sequential(*halving(fine, 2))
        self.to_32 = nn.Sequential(*halving(middle, 1), Pyramid(coarse))
        self.enlarge = nn.Upsample(scale_factor=2)
        self.up_16, self.up_8 = Stage(coarse + middle, middle), Stage(middle + fine, fine)
        self.halve_8, self.halve_16 = conv(fine, fine, 3, 2), conv(middle, middle, 3, 2)
        self.down_16, self.down_32 = Stage(fine + middle, middle), Stage(middle + coarse, coarse)
        self.edges = nn.ModuleList(branch(each, 2 * WIDTH, 4 * BINS) for each in widths)
        self.classes = nn.ModuleList(branch(each, fine, CLASSES) for each in widths)

        axes = [torch.arange(SIDE // stride) + 0.5 for stride in STRIDES]
        grids = [torch.cartesian_prod(axis, axis).flip(1).T for axis in axes]
        strides = [torch.full_like(grid[:1], at) for grid, at in zip(grids, STRIDES, strict=True)]
        self.register_buffer("centres", torch.cat(grids, 1))
        self.register_buffer("strides", torch.cat(strides, 1))
        self.register_buffer("bins", torch.arange(float(BINS))[:, None])
        self.cells = self.centres.shape[1]

    def forward(self, x):
        fine = self.to_8(x)
        middle = self.to_16(fine)
        coarse = self.to_32(middle)
        middle = self.up_16(torch.cat([self.enlarge(coarse), middle], 1))
        fine = self.up_8(torch.cat([self.enlarge(middle), fine], 1))
        middle = self.down_16(torch.cat([self.halve_8(fine), middle], 1))
        coarse = self.down_32(torch.cat([self.halve_16(middle), coarse], 1))
        levels = [fine, middle, coarse]

        # The distance to each edge is the mean of a distribution over the bins.
        shares = joined(self.edges, levels).reshape(-1, 4, BINS, self.cells).softmax(2)
        before, after = (shares * self.bins).sum(2).split([2, 2], 1)
        boxes = torch.cat([self.centres + (after - before) / 2, before + after], 1) * self.strides
        return torch.cat([boxes, joined(self.classes, levels).sigmoid()], 1)


@torch.no_grad()
def random_detector(pictures):
    """Each layer is scaled on `pictures`, so that half precision holds it and some boxes pass."""

    def normalise(layer, _, output):
        # At this spread SiLU is nearly ReLU, so another picture's values do not grow with depth.
        gain = 4 / output.std()
        layer.weight *= gain
        layer.bias *= gain
        return output * gain

    def pass_a_few(layer, _, output):
        output = normalise(layer, _, output)
        means = output.mean([0, 2, 3])
        best = (output - means[:, None, None]).amax(1)
        layer.bias -= means + best.quantile(1 - CANDIDATES / network.cells)

    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = Detector().eval().requires_grad_(False)
    last_layers = [layers[-1] for layers in network.classes]
    hooks = []
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            hook = pass_a_few if layer in last_layers else normalise
            hooks.append(layer.register_forward_hook(hook))
    network(pictures)
    for hook in hooks:
        hook.remove()
    for layers in network.edges:  # boxes of a few cells
        layers[-1].weight /= 8
        layers[-1].bias -= 0.5 * torch.arange(BINS).repeat(4)
    return network
