"""Small tasks with verifiable rewards, on which a run of GRPO takes seconds.

A policy gives logits for each token of the right answer. An episode ends at its first wrong token,
so one forward pass samples a whole group.
"""

import copy
import functools

import numpy as np
import torch
from torch import nn

from benchmarks.harness import fashion_mnist
from benchmarks.runs import FINISHED

POOL, HELD_OUT, ROLLOUTS = 16_384, 2048, 8
NO_TOKEN = -100


class Task:
    """`inputs` and `answers` hold the pool's prompts, and then the held-out ones."""

    steps: int
    first_rate: float
    tuning_seeds = (0,)

    def __init__(self, seed):
        """The seed decides the prompts and the starting policy."""
        torch.manual_seed(seed)
        self.rng = np.random.default_rng(seed)
        self.inputs, self.answers = self.prompts()
        self.start = self.new_policy()
        path = FINISHED / f"curriculum/{type(self).__name__}-{seed}.pt"
        if not path.exists():
            self.pretrain()
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.save(self.start.state_dict(), path)
        self.start.load_state_dict(torch.load(path))

    def imitate(self, batches, rate):
        optimizer = torch.optim.Adam(self.start.parameters(), rate, fused=True)
        for step, (inputs, answers) in enumerate(batches):
            optimizer.param_groups[0]["lr"] = rate * min(1, 3 * (1 - step / len(batches)))
            optimizer.zero_grad()
            nn.functional.cross_entropy(self.start(inputs).transpose(1, 2), answers).backward()
            optimizer.step()

    def policy(self):
        return copy.deepcopy(self.start)

    def roll_out(self, policy, rows):
        """Each rollout's reward and its log-probability."""
        answers = self.answers[rows][:, :, None]
        logps = policy(self.inputs[rows]).log_softmax(-1)
        below = logps.detach().exp().cumsum(-1)
        tokens = torch.searchsorted(below, torch.rand(*logps.shape[:2], ROLLOUTS))
        tokens = tokens.clamp(max=logps.shape[-1] - 1)
        wrong = (tokens != answers) & (answers != NO_TOKEN)
        played = (wrong.cumsum(1) - wrong.int() == 0) & (answers != NO_TOKEN)
        right = (played & ~wrong).sum(1) / (answers != NO_TOKEN).sum(1)
        return self.pay(right), (logps.gather(2, tokens) * played).sum(1)

    def pay(self, right):
        return (right == 1).float()

    @torch.no_grad()
    def chances(self, policy, rows):
        """Of getting right each token with all before it, and where the answer has a token."""
        answers = self.answers[rows]
        logps = policy(self.inputs[rows]).log_softmax(-1)
        logps = logps.gather(2, answers.clamp(min=0)[:, :, None])[:, :, 0] * (answers != NO_TOKEN)
        return logps.cumsum(1).exp(), answers != NO_TOKEN

    def expected_rewards(self, policy, rows):
        return self.chances(policy, rows)[0][:, -1]

    def held_out(self, policy):
        rows = torch.arange(POOL, len(self.inputs)).split(256)
        return float(torch.cat([self.expected_rewards(policy, part) for part in rows]).mean())


class Transformer(nn.Module):
    """Its input is made of fields, the last for the answer. They share their places' embeddings."""

    def __init__(self, tokens, fields):
        super().__init__()
        self.answer_length = fields[-1]
        self.tokens = nn.Embedding(tokens, 64)
        self.fields, self.places = nn.Embedding(len(fields), 64), nn.Embedding(max(fields), 64)
        self.field_of = torch.arange(len(fields)).repeat_interleave(torch.tensor(fields))
        self.place_of = torch.cat([torch.arange(length) for length in fields])
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(64, 4, 128, 0, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.norm, self.head = nn.LayerNorm(64), nn.Linear(64, tokens)
        self.mask = nn.Transformer.generate_square_subsequent_mask(sum(fields))

    def hidden(self, inputs):
        states = self.tokens(inputs) + self.fields(self.field_of) + self.places(self.place_of)
        for layer in self.layers:
            states = layer(states, self.mask, is_causal=True)
        return self.norm(states)

    def forward(self, inputs):
        return self.head(self.hidden(inputs)[:, -self.answer_length :])


class TextTask(Task):
    """The features are the starting policy's mean hidden state over the prompt."""

    tokens: int
    fields: tuple

    @property
    def prompt_length(self):
        """The prompt's last token begins the answer's field."""
        return sum(self.fields[:-1]) + 1

    def new_policy(self):
        return Transformer(self.tokens, self.fields)

    def encode(self, problems):
        """The last token pads, and the one before it ends an answer."""
        inputs = np.full((len(problems), sum(self.fields) + 1), self.tokens - 1)
        answers = np.full((len(problems), self.fields[-1]), NO_TOKEN)
        for row, (prompt, answer) in enumerate(problems):
            inputs[row, : self.prompt_length + len(answer)] = [*prompt, *answer]
            answers[row, : len(answer) + 1] = [*answer, self.tokens - 2]
        return torch.from_numpy(inputs[:, :-1]), torch.from_numpy(answers)

    @functools.cached_property
    @torch.no_grad()
    def features(self):
        states = (self.start.hidden(part) for part in self.inputs[:POOL].split(256))
        return torch.cat([part[:, : self.prompt_length].mean(1) for part in states]).numpy()


class Digits(TextTask):
    """Adds, subtracts, sorts and multiplies by a digit. It began on mostly short problems."""

    steps, first_rate = 600, 8e-4
    tokens, fields = 16, (8, 8, 10)

    def problem(self, size):
        """Numbers are written from their lowest digit."""
        kind = int(self.rng.integers(4))
        a, b = (int(x) for x in self.rng.integers(10 ** (size - 1), 10**size, 2))
        a, b = (max(a, b), min(a, b)) if kind < 2 else (a, b % 8 + 2 if kind == 3 else "")
        answer = "".join(sorted(str(a))) if kind == 2 else (a + b, a - b, None, a * b)[kind]

        def digits(number, width=0):
            return [*map(int, str(number)[::-1]), *[15] * (width - len(str(number)))]

        return [*digits(a, 8), *digits(b, 8), 10 + kind], digits(answer)

    def prompts(self):
        return self.encode([self.problem(n) for n in self.rng.integers(1, 9, POOL + HELD_OUT)])

    def pretrain(self):
        sizes = np.minimum(self.rng.geometric(0.4, (2500, 32)), 8)
        self.imitate([self.encode([self.problem(n) for n in row]) for row in sizes], 3e-3)


class Routes(TextTask):
    """Follows moves between 12 places, and is paid the share of the route that it gets right.

    It began on mostly the first of six dialects, each with moves of its own.
    """

    steps, first_rate = 300, 8e-4
    tokens, fields = 38, (8, 9)

    def problem(self, dialect):
        moves = 4 * dialect + self.rng.integers(4, size=self.rng.integers(2, 9))
        route = [self.rng.integers(12)]
        for move in moves:
            route.append(self.map[move, route[-1]])
        return [*(12 + moves), *[37] * (8 - len(moves)), route[0]], route[1:]

    def prompts(self):
        self.map = self.rng.integers(12, size=(24, 12))
        return self.encode([self.problem(n) for n in self.rng.integers(6, size=POOL + HELD_OUT)])

    def pretrain(self):
        dialects = np.minimum(self.rng.geometric(0.7, (700, 32)) - 1, 5)
        self.imitate([self.encode([self.problem(n) for n in row]) for row in dialects], 3e-3)

    def pay(self, right):
        return right

    def expected_rewards(self, policy, rows):
        chances, has_token = self.chances(policy, rows)
        return (chances * has_token).sum(1) / has_token.sum(1)


class Garments(Task):
    """Names an image's class from 64 principal components, which are also the features."""

    steps, first_rate = 500, 8e-3
    tuning_seeds = 0, 6, 7, 8  # One run is too noisy to tell its rates apart.

    def prompts(self):
        pixels, labels = fashion_mnist()[:2]
        rows = self.rng.permutation(len(pixels))[: POOL + 4 * HELD_OUT + 300]
        pixels = pixels[rows] - pixels[rows].mean(0)
        points = torch.from_numpy(pixels @ np.linalg.eigh(pixels.T @ pixels)[1][:, -64:]).float()
        points, labels = points[:, None], torch.from_numpy(labels[rows, None].astype(np.int64))
        self.examples, self.features = (points[-300:], labels[-300:]), points[:POOL, 0].numpy()
        return points[:-300], labels[:-300]

    def new_policy(self):
        return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))

    def pretrain(self):
        self.imitate([self.examples] * 100, 3e-3)


def loss_of(rewards, logps):
    """GRPO's, on its own samples."""
    advantages = (rewards - rewards.mean(1, keepdim=True)) / (rewards.std(1, keepdim=True) + 1e-4)
    return -(advantages * logps).mean()
