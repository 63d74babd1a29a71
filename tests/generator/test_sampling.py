from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from generator.errors import InputError
from generator.parts import PromptCache
from generator.sampling import pixels
from generator.views import take_views
from tests.generator import tiny

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.mark.parametrize("references", [0, 1])
@pytest.mark.parametrize("length", [1, 18, 19, 20, 35, 36])
def test_every_frame_and_view_follows_its_own_conditions(length, references):
    expected = tiny.frames(length)
    clip = tiny.conditions(length, yaws=(0, -55, 55))
    clip.layout[:, :, :3] = expected.transpose(0, 1, 4, 2, 3)
    video = tiny.copies_layout(tiny.model(guidance=1)).generate(clip, reference=expected[:1] if references else None)
    assert_array_equal(video, expected)


@pytest.mark.parametrize("views", [1, 3, 6, 7])
def test_rigs_of_any_size(views):
    video = tiny.model(window=4).generate(tiny.conditions(5, yaws=np.arange(views) * 360 / 7))
    assert (video.shape, video.dtype) == ((5, views, tiny.HEIGHT, tiny.WIDTH, 3), np.uint8)
    assert video.std() > 10


@pytest.mark.parametrize(("window", "carried"), [(1, 0), (2, 1), (3, 0)])
def test_short_windows(window, carried):
    assert len(tiny.model(window=window, carried_frames=carried).generate(tiny.conditions(4))) == 4


def test_the_order_of_cameras_does_not_change_their_video():
    model, clip, order = tiny.model(window=4), tiny.conditions(5, tiny.NUSCENES), np.array([1, 4, 0, 5, 2, 3])
    real = tiny.frames(5, views=6)
    expected = model.generate(clip, reference=real[:2], video=real)[:, order]
    assert_array_equal(
        model.generate(take_views(clip, order), reference=real[:2, order], video=real[:, order]), expected
    )


def test_one_seed_gives_one_video():
    model, clip = tiny.model(window=4), tiny.conditions(6)
    assert_array_equal(model.generate(clip, 7), model.generate(clip, 7))
    assert (model.generate(clip, 7) != model.generate(clip, 8)).mean() > 0.3


def test_far_from_the_world_origin_nothing_changes():
    model, clip = tiny.model(window=4), tiny.conditions()
    moved = clip.world_from_ego.copy()
    moved[..., :2, 3] += 5_400_000.123
    difference = model.generate(clip).astype(int) - model.generate(replace(clip, world_from_ego=moved))
    assert np.abs(difference).max() <= 1


def test_streaming_does_each_piece_of_work_once_and_only_when_asked():
    model, clip = tiny.model(), tiny.conditions(36)
    asked, steps, adapted = [], [], []
    model.denoiser.condition_image_adapter.register_forward_hook(lambda _, args, __: adapted.append(args[0].shape[1:3]))

    class Source:
        def __len__(self):
            return len(clip)

        def window(self, start, stop):
            asked.append((start, stop))
            return clip.window(start, stop)

    stream = model.stream(Source(), progress=lambda *step: steps.append(step))
    assert len(next(stream)) == 19
    assert asked == [(0, 1), (0, 19)]
    assert torch.is_grad_enabled()
    assert [len(part) for part in stream] == [16, 1]
    assert asked[2:] == [(16, 35), (32, 36)]
    assert steps == [(done, 6) for done in range(1, 7)]
    assert adapted == [(1, 1), (19, 3), (16, 3), (1, 3)]
    assert sorted(model.text_encoder._encoder.asked) == sorted(["", *clip.prompts[0]])


def test_the_prompt_cache_forgets_the_oldest():
    encoder = tiny.HashTextEncoder()
    cache = PromptCache(encoder, capacity=2)
    for prompts in (["a", "b", "a"], ["c", "a"], ["b"], ["w", "x", "y"]):
        assert torch.equal(cache.encode(prompts)[0], tiny.HashTextEncoder().encode(prompts)[0])
    assert encoder.asked == ["a", "b", "c", "b", "w", "x", "y"]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_reference_frames_start_and_steer_the_video(count):
    model, clip, reference = tiny.model(window=5), tiny.conditions(6), tiny.frames(count)
    video = model.generate(clip, reference=reference)
    assert len(video) == 6
    assert_array_equal(video[:count], reference)
    assert (video[count:] != model.generate(clip, reference=255 - reference)[count:]).any()


def test_strength_sets_how_much_of_a_video_is_left():
    model, clip, source = tiny.model(window=5, steps=4), tiny.conditions(8), tiny.frames(8)
    videos = [model.generate(clip, video=source, strength=strength) for strength in (0.001, 0.3, 1)]
    distances = [np.abs(video.astype(int) - source).mean() for video in videos]
    assert distances[0] < 1 < distances[1] < distances[2]
    assert_array_equal(videos[2], model.generate(clip))


def test_a_video_is_read_once_in_order():
    model, clip, source, asked = tiny.model(window=5), tiny.conditions(8), tiny.frames(8), []

    def read(start, stop):
        asked.append((start, stop))
        return source[start:stop]

    assert_array_equal(model.generate(clip, video=read), model.generate(clip, video=source))
    assert asked == [(0, 5), (5, 7), (7, 8)]


def test_frames_survive_chunked_encoding_and_decoding(monkeypatch):
    monkeypatch.setattr(pixels, "_CHUNK_PIXELS", 4 * tiny.WIDTH * tiny.HEIGHT)
    autoencoder, frames = tiny.BlockAutoencoder(), tiny.frames(3)
    assert_array_equal(pixels.decode_frames(autoencoder, pixels.encode_frames(autoencoder, frames, "cpu")), frames)


def test_non_finite_output_is_an_error():
    model = tiny.model(window=4)
    model.autoencoder.decode = lambda latents: latents * torch.inf
    with pytest.raises(FloatingPointError, match="autoencoder"):
        model.generate(tiny.conditions())
    model.denoiser.proj_out.bias.data[0] = torch.nan
    with pytest.raises(FloatingPointError, match="denoiser"):
        model.generate(tiny.conditions())


CLIP = tiny.conditions()


@pytest.mark.parametrize(
    ("clip", "options", "message"),
    [
        (CLIP.window(0, 0), {}, "no frames"),
        (tiny.conditions(size=(40, 16)), {}, "multiples of 16 up to 64, not 40x16"),
        (tiny.conditions(size=(80, 16)), {}, "up to 64, not 80x16"),
        (replace(CLIP, layout=CLIP.layout / 255), {}, "layout: expected uint8 .* got float64"),
        (replace(CLIP, intrinsics=CLIP.intrinsics[:2]), {}, r"intrinsics: expected shape \[3, 3, 3\]"),
        (replace(CLIP, world_from_ego=CLIP.world_from_ego * np.nan), {}, "world_from_ego: holds NaN"),
        (replace(CLIP, world_from_ego=CLIP.world_from_ego * 0), {}, "world_from_ego: .* not a rigid"),
        (replace(CLIP, prompts=CLIP.prompts[:2]), {}, "3 prompts for each of 4 frames"),
        (replace(CLIP, fps=0), {}, "must be positive"),
        (CLIP, {"seed": -1}, "seed: must be"),
        (CLIP, {"reference": tiny.frames(4)}, "reference: has 4 frames, but at most 3"),
        (CLIP.window(0, 1), {"reference": tiny.frames(2)}, "at most 1"),
        (CLIP, {"reference": tiny.frames(1, views=2)}, r"reference: expected uint8 \[frames, 3, 16, 32, 3\]"),
        (CLIP, {"video": tiny.frames(3)}, r"video: expected uint8 \[4, "),
        (CLIP, {"video": lambda start, stop: tiny.frames(1)}, "video frames 0 to 3: expected"),
        (CLIP, {"video": tiny.frames(4), "strength": 0}, "strength: must be above 0"),
        (CLIP, {"strength": 0.5}, "only when a video is given"),
    ],
)
def test_bad_input_is_refused(clip, options, message):
    with pytest.raises(InputError, match=message):
        tiny.model().generate(clip, **options)
