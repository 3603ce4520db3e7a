"""Fitting the detector's small networks with PyTorch."""

import numpy as np

from eigenpose.alignment.networks import Network


def fit_ranking(
    lessons, units=16, steps=700, real_share=0.35, decay=0.1, noise=0.45, listwise=0.15
):
    """A network that scores each pose by its quality, and puts the best of each list first."""
    import torch

    torch.manual_seed(0)
    every = np.concatenate([lesson.features for lesson in lessons])
    mean, scale = every.mean(axis=0), every.std(axis=0) + 1e-3
    plain = Network(mean, scale, *[np.zeros(0)] * 3)
    trends = torch.from_numpy(lessons[0].trends).float()
    signs = torch.tensor([1.0, -1.0]).repeat(units // 2)
    x = torch.zeros(len(lessons), max(len(lesson.quality) for lesson in lessons), len(mean))
    y, used = torch.zeros(2, *x.shape[:2])
    for row, lesson in enumerate(lessons):
        n = len(lesson.quality)
        x[row, :n] = torch.from_numpy(plain.standardized(lesson.features))
        y[row, :n], used[row, :n] = torch.from_numpy(lesson.quality), 1
    real = torch.tensor([lesson.source != "generated" for lesson in lessons])
    chances = torch.where(real, real_share / real.sum(), (1 - real_share) / (~real).sum())
    linear, hidden = torch.nn.Linear(len(mean), 1), torch.nn.Linear(len(mean), units)
    output = torch.nn.Linear(units, 1, bias=False)
    linear.bias.data.fill_(-3)
    output.weight.data = signs * output.weight.data.abs()
    groups = [{"params": [linear.weight, hidden.weight, output.weight], "weight_decay": decay * 10}]
    groups.append({"params": [linear.bias, hidden.bias], "weight_decay": 0})
    optimizer = torch.optim.AdamW(groups)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
    for _ in range(steps):
        rows = torch.multinomial(chances, 12, replacement=True)
        # Shifting a whole list keeps the fit from knowing an object, or a camera, by its level.
        inputs = x[rows] + noise * torch.randn(len(rows), 1, len(mean))
        scores = (linear(inputs) + output(hidden(inputs).relu()))[..., 0]
        marks, mask = y[rows], used[rows]
        each = torch.nn.functional.binary_cross_entropy_with_logits(scores, marks, reduction="none")
        shares = (scores - 1e4 * (1 - mask)).softmax(dim=1)
        best = marks.max(dim=1).values
        first = -torch.log((shares * marks**2).sum(dim=1) / (best**2 + 1e-6) + 0.003) * (best > 0.3)
        loss = (each * mask).sum() / mask.sum() + listwise * first.mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        # Good evidence must never lower a score, or the search finds the poses where it does.
        output.weight.data = signs * (signs * output.weight.data).clamp(min=0)
        for layer, wanted in ((linear, trends), (hidden, signs[:, None] * trends)):
            layer.weight.data *= layer.weight.data * wanted >= 0

    def with_bias(layer):
        return torch.cat([layer.weight.T, layer.bias[None]]).detach().numpy()

    return Network(
        mean, scale, with_bias(linear)[:, 0], with_bias(hidden), output.weight[0].detach().numpy()
    )


def fit_confidence(features, right, weights):
    """A logistic regression, as a network without hidden units."""
    from sklearn.linear_model import LogisticRegression

    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-3
    plain = Network(mean, scale, *[np.zeros(0)] * 3)
    fit = LogisticRegression().fit(plain.standardized(features), right, sample_weight=weights)
    linear = np.append(fit.coef_[0], fit.intercept_)
    return plain._replace(linear=linear, hidden=np.zeros((len(linear), 0)), output=np.zeros(0))
