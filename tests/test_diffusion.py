import pytest
import torch
from diffusers import DDIMScheduler
from diffusers.models.embeddings import get_timestep_embedding

from antcli.nn.chain import along_chain
from antcli.nn.diffusion import add_noise, ddim_sample, ddim_times, sinusoids


def scheduler(spacing="leading"):
    return DDIMScheduler(
        beta_schedule="squaredcos_cap_v2",
        prediction_type="sample",
        clip_sample=False,
        timestep_spacing=spacing,
    )


# diffusers steps back by 1000 // steps whatever the spacing, so "trailing" needs a divisor.
@pytest.mark.parametrize(
    ("steps", "spacing"),
    [(1, "leading"), (3, "leading"), (50, "leading"), (4, "trailing"), (50, "trailing")],
)
def test_ddim_matches_diffusers(steps, spacing):
    torch.manual_seed(0)
    noise, weight = torch.randn(3, 7, 5), 0.3 * torch.randn(5, 5)

    def network(time, noisy, previous):
        return torch.tanh(noisy @ weight + 0.3 * previous + time / 1000) * 1.5

    theirs = scheduler(spacing)
    theirs.set_timesteps(steps)
    expected, previous = noise, torch.zeros_like(noise)
    for time in theirs.timesteps:
        previous = network(time, expected, previous)
        expected = theirs.step(previous, time, expected).prev_sample

    times = ddim_times(steps, spacing)
    assert times == theirs.timesteps.tolist()
    found = ddim_sample(lambda step, *inputs: network(times[step], *inputs), noise, times)
    # diffusers keeps its schedule in float32.
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4)


def test_noising_matches_diffusers():
    torch.manual_seed(0)
    clean, noise = torch.randn(2, 4, 6, 3)
    times = torch.tensor([0, 1, 500, 999])
    expected = scheduler().add_noise(clean, noise, times)
    torch.testing.assert_close(add_noise(clean, noise, times), expected, rtol=1e-4, atol=1e-5)


def test_sinusoids_matches_diffusers():
    times = torch.tensor([0, 20, 980])
    expected = get_timestep_embedding(times, 64)
    torch.testing.assert_close(sinusoids(times, 64), expected, rtol=0, atol=1e-4)


def test_a_chain_matches_the_sum_over_all_paths():
    torch.manual_seed(0)
    logits, transitions = torch.randn(1, 6, 3, requires_grad=True), torch.rand(3, 3).softmax(1)
    paths = torch.cartesian_prod(*[torch.arange(3)] * 4)  # two rows are padding
    scores = logits[0, range(4), paths].sum(1) + transitions[paths[:, :-1], paths[:, 1:]].log().sum(
        1
    )
    found = along_chain(logits, torch.tensor([4]), transitions)[0, :4]
    expected = torch.einsum("p,prc->rc", scores.softmax(0), torch.eye(3)[paths])
    torch.testing.assert_close(found.softmax(1), expected)
    losses = -scores.log_softmax(0)[7], -found.log_softmax(1)[range(4), paths[7]].sum()
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in losses))
