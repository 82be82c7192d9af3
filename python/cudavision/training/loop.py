"""One training, from a folder to a model file."""

import math
import textwrap
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import update_bn
from tqdm import tqdm

from cudavision import export
from cudavision.card import Card, Resize
from cudavision.classifier import choose_device
from cudavision.errors import CudavisionError
from cudavision.export_classifier import scores_of
from cudavision.files import check_writable
from cudavision.model_input import ModelInput
from cudavision.training.checkpoint import Checkpoint
from cudavision.training.folders import Examples, find_examples
from cudavision.training.networks import starting_network
from cudavision.training.pictures import Pictures, as_video, augmented, usual_side
from cudavision.training.sample_set import sample_set

WARM_UP_SHARE = 0.1
AGREEMENT_WEIGHT = 16  # more of it costs accuracy, and less lets YUV's rounding change classes
MOST_TO_SETTLE = 2048  # pictures


@dataclass(frozen=True, kw_only=True)
class Options:
    filters: str = ""
    model: str | None = None  # of timm, to fine-tune
    input_size: tuple[int, int] | None = None
    resize: Resize | None = None
    epochs: int = 60
    batch_size: int = 64
    learning_rate: float | None = None
    augment: str = "mirror"
    seed: int = 0


class Epoch(NamedTuple):
    loss: float
    accuracy: float  # on the validation pictures
    seconds: float


@dataclass(frozen=True)
class Outcome:
    card: Card
    history: list[Epoch]
    confusion: Tensor  # counts of validation pictures, by true class and then by predicted one


def train(
    data: Path | None,
    output: Path,
    options: Options,
    device: str | None = None,
    restart: bool = False,
) -> Outcome:
    """Without `data`, on the sample set."""
    where = choose_device(device)
    check_writable(output)
    export.check_card(Card(filters=options.filters))
    examples = find_examples(data or sample_set(), options.seed)
    torch.manual_seed(options.seed)
    network, card = network_and_card(examples, options)
    trainer = Trainer(network.to(where), ModelInput(card), options)

    settings = {**asdict(options), "filters": card.filters, "pictures": examples.digest()}
    path = output.with_name(f"{output.name}.checkpoint")
    checkpoint = Checkpoint(path, settings, network, trainer.optimizer)
    history = [] if restart else [Epoch(*row) for row in checkpoint.restore()]
    training, validation = read_both_parts(examples, trainer.model_input, where)
    print(
        f"Training on {where}: {len(card.labels)} classes, {len(training)} pictures and "
        f"{len(validation)} to validate, as {card.input_width}x{card.input_height}\n"
        f"Classes: {textwrap.shorten(', '.join(card.labels), 200)}"
        + (f"\nResuming after epoch {len(history)}, from {path}" if history else ""),
        flush=True,
    )
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True):
        for epoch in range(len(history), options.epochs):
            start = time.monotonic()
            loss = trainer.learn(training, epoch)
            trainer.settle(training)
            accuracy = float(trainer.confusion(validation).trace()) / len(validation)
            history.append(Epoch(loss, accuracy, time.monotonic() - start))
            checkpoint.save([list(row) for row in history])
            print(
                f"Epoch {epoch + 1}/{options.epochs}: loss {loss:.3f}, "
                f"validation accuracy {accuracy:.1%}",
                flush=True,
            )
        confusion = trainer.confusion(validation)
    export.write_model(network.cpu().eval(), card, output, export.Options(device=where.type))
    path.unlink()
    return Outcome(card, history, confusion)


def network_and_card(examples: Examples, options: Options) -> tuple[torch.nn.Module, Card]:
    side = usual_side(examples.training)
    network, card = starting_network(options.model, len(examples.labels), side)
    width, height = options.input_size or (card.input_width, card.input_height)
    card = replace(
        card, input_width=width, input_height=height, resize=options.resize or card.resize
    )
    card = replace(card, filters=options.filters, labels=examples.labels)
    export.check_card(card)
    with torch.no_grad():
        scores_of(network.eval(), torch.zeros(2, 3, height, width), card)
    return network, card


def read_both_parts(
    examples: Examples, model_input: ModelInput, device: torch.device
) -> tuple[Pictures, Pictures]:
    training = Pictures(examples.training, model_input, device)
    validation = Pictures(examples.validation, model_input, device)
    if lost := set(range(len(examples.labels))) - set(training.class_ids.tolist()):
        raise CudavisionError(
            f'No picture of the class "{examples.labels[min(lost)]}" can be read.'
        )
    if len(validation) == 0:
        raise CudavisionError(
            "There is no picture to validate on. Give at least two of each class."
        )
    return training, validation


class Trainer:
    def __init__(self, network: torch.nn.Module, model_input: ModelInput, options: Options) -> None:
        self.network, self.model_input, self.options = network, model_input, options
        self.peak_rate = options.learning_rate or (5e-4 if options.model else 3e-3)
        self.optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)

    def batches(self, order: Tensor) -> tuple[Tensor, ...]:
        """Of about one size, and never of one picture, which batch normalisation cannot take."""
        count = min(math.ceil(len(order) / self.options.batch_size), len(order) // 2)
        return order.tensor_split(max(count, 1))

    def loss_on(self, resized: Tensor, class_ids: Tensor) -> Tensor:
        if self.options.augment == "none":
            return functional.cross_entropy(
                self.network(self.model_input.finish(resized)), class_ids
            )
        # Each picture also comes as video would bring it, and the two must get the same scores.
        scores = self.network(self.model_input.finish(torch.cat([resized, as_video(resized)])))
        plain, disturbed = scores.log_softmax(1).chunk(2)
        divergence: Tensor = ((plain.exp() - disturbed.exp()) * (plain - disturbed)).sum(1).mean()
        return functional.cross_entropy(scores, class_ids.repeat(2)) + AGREEMENT_WEIGHT * divergence

    def learn(self, pictures: Pictures, epoch: int) -> float:
        """Returns the mean loss."""
        # Each epoch has its own seed, so that an interruption changes nothing.
        torch.manual_seed(self.options.seed * 1_000_003 + epoch + 1)
        self.network.train()
        batches = self.batches(torch.randperm(len(pictures)).to(pictures.device))
        losses = []
        for step, indices in enumerate(tqdm(batches, leave=False, delay=1, disable=None)):
            done = (epoch + (step + 0.5) / len(batches)) / self.options.epochs
            share = min(done / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
            self.optimizer.param_groups[0]["lr"] = share * self.peak_rate
            resized = augmented(pictures.resized(indices), self.options.augment)
            loss = self.loss_on(resized, pictures.class_ids[indices])
            self.optimizer.zero_grad()
            torch.autograd.backward(loss)
            self.optimizer.step()
            losses.append(loss.detach())
        mean = torch.stack(losses).mean().item()
        if not math.isfinite(mean):
            raise CudavisionError("The loss is no longer a number. Lower --learning-rate.")
        return mean

    def settle(self, pictures: Pictures) -> None:
        """Computes the statistics of batch normalisation afresh.

        Their running means trail the weights by dozens of steps, which is all of a short training.
        """
        # Shuffled, as a batch of one class would hide how the classes differ.
        order = torch.randperm(len(pictures))[:MOST_TO_SETTLE].to(pictures.device)
        inputs = (self.model_input.finish(pictures.resized(each)) for each in self.batches(order))
        update_bn(inputs, self.network)

    @torch.no_grad()
    def confusion(self, pictures: Pictures) -> Tensor:
        self.network.eval()
        batches = self.batches(torch.arange(len(pictures), device=pictures.device))
        scores = [self.network(self.model_input.finish(pictures.resized(each))) for each in batches]
        classes = len(self.model_input.card.labels)
        pairs = pictures.class_ids * classes + torch.cat(scores).argmax(1)
        return pairs.bincount(minlength=classes**2).view(classes, classes).cpu()
