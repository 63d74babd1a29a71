import gc
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from generator.batching import batch_inputs
from generator.errors import InputError
from generator.model.continuation import Continuation
from generator.sampling.windows import denoising_steps
from generator.views import take_views
from tests.generator import tiny

pytestmark = pytest.mark.usefixtures("one_thread")

QUEUE = {"sampler": "queue", "window": 6, "steps": 6, "carried_frames": 0, "text_interval": 4}
ROLLING = {"window": 4, "step_references": 2}
PADDED = {"window": 4, "carried_frames": 2, "step_padding": True}
samplers = pytest.mark.parametrize("sampling", [QUEUE, ROLLING, PADDED], ids=["queue", "rolling", "padded"])


def frames_of(clip):
    return [clip.window(index, index + 1) for index in range(len(clip))]


def drive(stepper, clip):
    frames = [frame for frame in map(stepper.step, frames_of(clip)) if frame] + stepper.drain()
    assert [frame.index for frame in frames] == list(range(len(clip)))
    return np.stack([frame.images for frame in frames])


def assert_alike(video, expected):
    """Equal but for rounding."""
    assert np.abs(video.astype(int) - expected).max() <= 1


@samplers
@pytest.mark.parametrize("length", [1, 5, 6, 7, 20])
def test_every_frame_and_view_follows_its_own_conditions(sampling, length):
    expected, clip = tiny.frames(length), tiny.conditions(length, yaws=(0, -55, 55))
    clip.layout[:, :, :3] = expected.transpose(0, 1, 4, 2, 3)
    assert_array_equal(drive(tiny.copies_layout(tiny.model(**sampling, guidance=1)).stepper(), clip), expected)


@pytest.mark.parametrize(("sampling", "lag"), [(QUEUE, 5), (ROLLING, 0)])
def test_frames_come_after_the_lag(sampling, lag):
    stepper = tiny.model(**sampling).stepper()
    assert stepper.lag == lag
    shown = [frame and frame.index for frame in map(stepper.step, frames_of(tiny.conditions(7)))]
    assert shown == [None] * lag + list(range(7 - lag))
    assert [frame.index for frame in stepper.drain()] == list(range(7 - lag, 7))
    assert stepper.drain() == tiny.model(**sampling).stepper().drain() == []
    with pytest.raises(InputError, match="drained"):
        stepper.step(tiny.conditions(1))


@pytest.mark.parametrize("layers", [(), (0,), (1,), (2,), (0, 2), (0, 1, 2)])
@pytest.mark.parametrize(("attention", "camera", "held"), [("full", "rays", 2), ("per_position", "scalars", 1)])
@torch.no_grad()
def test_skipping_work_on_references_changes_nothing(layers, attention, camera, held):
    denoiser = tiny.denoiser(
        layers=3, temporal_layers=layers, temporal_attention=attention, camera=camera, qk_norm=True
    )
    window = denoiser.prepare(batch_inputs([tiny.conditions(4, size=(32, 32))], tiny.HashTextEncoder()))
    latents = torch.randn(1, 4, 3, 3, 4, 4, generator=torch.Generator().manual_seed(0))
    continuation = Continuation(denoiser, window, latents[:, :held])
    for timestep in (900.0, 100.0):
        timesteps = torch.full((1, 4, 3), timestep)
        timesteps[:, :held] = 0
        expected = denoiser(latents, timesteps, window)[:, held:]
        torch.testing.assert_close(continuation(latents[:, held:], timesteps[:, held:]), expected)


@pytest.mark.parametrize("sampling", [PADDED, ROLLING | {"window": 3, "carried_frames": 2}])
def test_a_step_is_the_window_that_generate_makes(sampling, monkeypatch):
    def same_noise_in_each_frame(*shape, generator):
        return torch.arange(np.prod(shape)).reshape(*shape).remainder(24).sin()

    model, clip, real = tiny.model(**sampling), tiny.conditions(3), tiny.frames(2)
    model.text_encoder.encode(["", *clip.prompts[0]])  # The tiny encoder needs true random numbers.
    monkeypatch.setattr(torch, "randn", same_noise_in_each_frame)
    assert_alike(drive(model.stepper(reference=real), clip), model.generate(clip, reference=real))


def test_a_step_goes_on_from_the_last_frames_alone():
    model, clip = tiny.model(window=4, step_references=1), tiny.conditions(3)
    real = tiny.frames(2)
    other_first, other_last = real.copy(), real.copy()
    other_first[0], other_last[1] = 0, 0
    third = [drive(model.stepper(reference=given), clip)[2] for given in (real, other_first, other_last)]
    assert_array_equal(third[0], third[1])
    assert (third[0] != third[2]).any()


@samplers
def test_one_seed_gives_one_video_whatever_else_the_model_does(sampling):
    model, clip = tiny.model(**sampling), tiny.conditions(7)
    expected = drive(model.stepper(7), clip)
    ours, other, frames = model.stepper(7), model.stepper(8), []
    for conditions in frames_of(tiny.conditions(7)):
        frames.append(ours.step(conditions))
        other.step(conditions)
        # A caller may use its arrays again.
        conditions.layout[:], conditions.world_from_ego[:] = 0, 0
    assert_array_equal([frame.images for frame in frames + ours.drain() if frame], expected)
    assert (drive(model.stepper(8), clip) != expected).mean() > 0.3


@samplers
def test_the_order_of_cameras_does_not_change_their_video(sampling):
    model, clip, order = tiny.model(**sampling), tiny.conditions(3, tiny.NUSCENES), np.array([1, 4, 0, 5, 2, 3])
    real = tiny.frames(1, views=6)
    expected = drive(model.stepper(reference=real), clip)[:, order]
    assert_array_equal(drive(model.stepper(reference=real[:, order]), take_views(clip, order)), expected)


@samplers
def test_real_first_frames_are_returned_and_steer_the_rest(sampling):
    model, clip, real = tiny.model(**sampling), tiny.conditions(4), tiny.frames(2) // 2 + np.uint8(1)
    video = drive(model.stepper(reference=real), clip)
    assert_array_equal(video[:2], real)
    assert (video[2:] != drive(model.stepper(reference=255 - real), clip)[2:]).any()


@samplers
def test_strength_sets_how_much_of_a_video_is_left(sampling):
    model, clip, source = tiny.model(**sampling), tiny.conditions(3), tiny.frames(3)
    distances = []
    for strength in (0.001, 0.3, 1):
        stepper = model.stepper(strength=strength)
        frames = [*map(stepper.step, frames_of(clip), source), *stepper.drain()]
        video = np.stack([frame.images for frame in frames if frame])
        distances.append(np.abs(video.astype(int) - source).mean())
    assert distances[0] < 1 < distances[1] < distances[2]
    assert_array_equal(video, drive(model.stepper(), clip))


@samplers
def test_a_model_of_one_size_serves_conditions_of_another(sampling):
    model, small = tiny.model(**sampling), tiny.conditions(2)
    model.config = model.config.model_copy(update={"fixed_size": True})
    large = replace(small, layout=small.layout.repeat(3, axis=-1).repeat(3, axis=-2))
    video = drive(model.stepper(), large)
    assert video.shape == (2, 3, 48, 96, 3)
    assert_array_equal(video[:, :, 1::3, 1::3], drive(model.stepper(), small))


@pytest.mark.parametrize(("sampling", "read"), [(QUEUE, [0, 4, 8]), (ROLLING, range(9))])
def test_each_layout_and_prompt_is_encoded_once(sampling, read):
    model, adapted = tiny.model(**sampling), []
    model.denoiser.condition_image_adapter.register_forward_hook(lambda _, args, __: adapted.append(args[0].shape[1:3]))
    drive(model.stepper(), replace(tiny.conditions(9), prompts=tuple((str(frame),) * 3 for frame in range(9))))
    assert adapted == [(1, 1)] + [(1, 3)] * 9
    assert sorted(model.text_encoder._encoder.asked) == ["", *map(str, read)]


@pytest.mark.parametrize("sampling", [QUEUE, ROLLING])
def test_no_tensors_pile_up(sampling):
    stepper, frame, held = tiny.model(**sampling).stepper(), tiny.conditions(1), []
    for _ in range(2):
        for _ in range(12):
            stepper.step(frame)
        gc.collect()
        held.append(sum(item.untyped_storage().nbytes() for item in gc.get_objects() if type(item) is torch.Tensor))
    assert held[1] <= held[0]


@pytest.mark.parametrize(("length", "views"), [(1, 3), (5, 1), (6, 7), (7, 6), (20, 3)])
def test_a_queue_generates_any_length_and_rig_by_stepping(length, views):
    model, clip, steps = tiny.model(**QUEUE), tiny.conditions(length, yaws=np.arange(views) * 360 / 7), []
    video = model.generate(clip, 3, progress=lambda *step: steps.append(step))
    assert_array_equal(video, drive(model.stepper(3), clip))
    assert denoising_steps(length, model.config.sampling) == length + 5
    assert steps == [(done + 1, length + 5) for done in range(length + 5)]


def test_a_queue_reads_a_video_once_after_the_references():
    model, clip, source, asked = tiny.model(**QUEUE), tiny.conditions(4), tiny.frames(4), []

    def read(start, stop):
        asked.append((start, stop))
        return source[start:stop]

    assert_alike(model.generate(clip, reference=source[:2], video=read, strength=0.0001), source)
    assert asked == [(2, 3), (3, 4)]
    with pytest.raises(InputError, match="use stream or stepper"):
        model.windows(clip)


FRAME = tiny.conditions(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([tiny.conditions(2)], "one frame, not 2"),
        ([replace(FRAME, world_from_ego=FRAME.world_from_ego * np.nan)], "holds NaN"),
        ([tiny.conditions(1, size=(32, 32))], "change by frame 1"),
        ([tiny.conditions(1, fov=80)], "change by frame 1"),
        ([tiny.conditions(1, yaws=(0,))], "change by frame 1"),
        ([FRAME, tiny.frames(1)], r"video: expected uint8 \[3, 16, 32, 3\]"),
    ],
)
def test_a_refused_step_changes_nothing(arguments, message):
    model = tiny.model(**ROLLING)
    stepper, undisturbed = model.stepper(), model.stepper()
    stepper.step(FRAME), undisturbed.step(FRAME)
    with pytest.raises(InputError, match=message):
        stepper.step(*arguments)
    assert_array_equal(stepper.step(FRAME).images, undisturbed.step(FRAME).images)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "seed: must be"),
        ({"strength": 2}, "strength: must be above 0"),
        ({"strength": 0.5}, "only when a video is given"),
        ({"reference": tiny.frames(4)}, "at most 3"),
        ({"reference": tiny.frames(1, views=2)}, r"reference: expected uint8 \[frames, 3, 16, 32, 3\]"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        tiny.model(**ROLLING).stepper(**options).step(FRAME)


def test_a_failed_step_ends_the_video():
    model = tiny.model(**ROLLING)
    stepper = model.stepper()
    model.denoiser.proj_out.bias.data[0] = torch.nan
    with pytest.raises(FloatingPointError, match="denoiser"):
        stepper.step(FRAME)
    with pytest.raises(InputError, match="an earlier step failed"):
        stepper.step(FRAME)


@pytest.mark.parametrize(
    ("sampling", "message"),
    [
        (QUEUE | {"steps": 20}, r"steps \(20\) must be a multiple of its window \(6\)"),
        (QUEUE | {"carried_frames": 1}, "keeps no clean frames"),
        (ROLLING | {"step_references": 4}, r"step_references \(4\) must be less than window"),
        (ROLLING | {"text_interval": 4}, "only to a queue"),
    ],
)
def test_settings_that_cannot_work_are_refused(sampling, message):
    with pytest.raises(ValueError, match=message):
        tiny.model(**sampling)


def overshooting():
    """In place of the network, one whose clean image is 0.2, or with references 1.5 times the last of them."""

    def clean(references):
        return 1.5 * references[:, -1:] if references.shape[1] else 0.2

    def continuation(denoiser, window, references, *_):
        return lambda x, timesteps, cached: (x - clean(references)) / (timesteps[..., None, None, None] / 1000)

    return continuation


# Unanchored, 0.2 grows by half each time. Anchored, the second is 1.5 * 0.2, then x becomes 1.5 * (x + 0.2) / 2.
@pytest.mark.parametrize(("anchoring", "expected"), [(0, [0.2, 0.3, 0.45, 0.675]), (0.5, [0.2, 0.3, 0.375, 0.43125])])
def test_anchoring_keeps_an_overshoot_from_adding_up(monkeypatch, anchoring, expected):
    model, clip = tiny.model(window=2, carried_frames=1, guidance=1, anchoring=anchoring), tiny.conditions(5)
    monkeypatch.setattr("generator.sampling.context.Continuation", overshooting())
    for video in (model.generate(clip)[1:], drive(model.stepper(), clip)[:4]):
        np.testing.assert_allclose(video.mean(axis=(1, 2, 3, 4)) / 127.5 - 1, expected, atol=0.005)
