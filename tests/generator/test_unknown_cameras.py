from dataclasses import replace

import numpy as np
import pytest
import torch

from generator.batching import batch_inputs
from generator.errors import InputError
from tests.generator import tiny

pytestmark = pytest.mark.usefixtures("one_thread")


def test_only_the_clips_that_say_so_get_unknown_cameras_and_keep_their_neighbours():
    clip = tiny.conditions(2)
    inputs = batch_inputs([clip, replace(clip, cameras_known=False)], tiny.HashTextEncoder())
    assert (inputs.cameras.intrinsics == torch.eye(3)).flatten(1).all(1).tolist() == [False, True]
    assert (inputs.cameras.reference_from_camera == torch.eye(4)).flatten(1).all(1).tolist() == [False, True]
    assert torch.equal(*inputs.view_mask) and not inputs.view_mask.all()


def test_the_stand_ins_change_neither_a_video_nor_a_steppers_frames():
    def made(known, z):
        clip, model = replace(tiny.conditions(2, z=z), cameras_known=known), tiny.model()
        stepper = model.stepper()
        return model.generate(clip, seed=0), [stepper.step(clip.window(n, n + 1)).images for n in range(2)]

    assert list(map(np.array_equal, made(False, 1), made(False, 1.3))) == [True, True]
    assert list(map(np.array_equal, made(True, 1), made(True, 1.3))) == [False, False]


def test_cameras_cannot_become_unknown_during_a_run():
    stepper, frame = tiny.model().stepper(), tiny.conditions(1)
    stepper.step(frame)
    with pytest.raises(InputError, match="the cameras or the image size change"):
        stepper.step(replace(frame, cameras_known=False))
