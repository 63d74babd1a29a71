from dataclasses import replace

import cv2
import numpy as np
import pytest

from bridge.sources.datasets.videos.decoding import read_frames
from generator.errors import InputError
from generator.evaluation.backbones import Backbone, framewise, load_backbones
from generator.evaluation.frechet import frechet_distance
from generator.evaluation.realism import FeatureSet, compare
from tests.generator.evaluation.thumbnails import THUMBNAILS

CLIPS = np.random.default_rng(0).integers(0, 256, (30, 6, 8, 8, 3), np.uint8)


def filled(backbones, clips, length=4, chosen=None):
    features = FeatureSet(*backbones, length)
    for clip in clips:
        features.add(clip, chosen)
    return features


def test_only_standard_backbones_give_fid_and_fvd():
    for standard, names in ((False, ["image FD", "video FD"]), (True, ["FID", "FVD"])):
        backbones = [replace(backbone, standard=standard) for backbone in load_backbones(THUMBNAILS)]
        scores = compare(filled(backbones, CLIPS), filled(backbones, CLIPS[:10]))
        assert [score.metric for score in scores] == names
        assert [(s.backbone, s.real, s.generated, s.features, s.too_few) for s in scores] == [
            ("thumbnails", 180, 60, 12, False),
            ("thumbnails over time", 30, 10, 24, True),
        ]
    assert not framewise(replace(THUMBNAILS, standard=True)).standard


def test_sharing_frame_features_changes_nothing():
    shared = filled(load_backbones(THUMBNAILS), CLIPS, chosen=[1, 5])
    apart = filled((THUMBNAILS, framewise(replace(THUMBNAILS))), CLIPS, chosen=[1, 5])
    assert [score.value for score in compare(shared, apart)] == pytest.approx([0, 0], abs=1e-6)
    rows = THUMBNAILS.features(CLIPS[:, [1, 5]].reshape(-1, 8, 8, 3)).astype(float)
    assert frechet_distance(shared.pictures.gaussian(), (rows.mean(axis=0), np.cov(rows.T))) < 1e-6


def test_clips_that_are_too_short_count_as_pictures_only():
    backbones = load_backbones(THUMBNAILS)
    image, video = compare(filled(backbones, CLIPS, 7), filled(backbones, CLIPS, 7))
    assert (image.real, video.real, video.value, video.too_few) == (180, 0, None, True)
    with pytest.raises(InputError, match="at least 9 frames"):
        FeatureSet(THUMBNAILS, Backbone("long", None, least_frames=9), 8)


def test_a_folder_without_an_image_model_is_named(tmp_path):
    with pytest.raises(InputError, match="is not an image model"):
        load_backbones(str(tmp_path))
    with pytest.raises(InputError, match="--inception-weights: applies only"):
        load_backbones(THUMBNAILS, inception_weights="weights.pth")


def test_real_footage_is_closest_to_itself(samples):
    dino, known = load_backbones("facebook/dinov2-small")[0], {}

    def remembered(pictures):
        new = {key: picture for picture in pictures if (key := picture.tobytes()) not in known}
        known.update(zip(new, dino.features(np.array(list(new.values()))) if new else (), strict=True))
        return np.array([known[picture.tobytes()] for picture in pictures])

    def clips(file, starts, stride):
        indices = [start + stride * step for start in starts for step in range(4)]
        return np.array(read_frames(samples / "data/video" / file, indices, (448, 256))).reshape(-1, 4, 256, 448, 3)

    backbones, random = load_backbones(Backbone(dino.name, remembered)), np.random.default_rng(0)
    real = filled(backbones, clips("udacity/solidWhiteRight.mp4", range(0, 200, 50), 1))
    half = clips("udacity/solidWhiteRight.mp4", range(25, 200, 50), 1)
    others = {
        "half": half,
        "blurred": np.array([[cv2.GaussianBlur(frame, (0, 0), 3) for frame in clip] for clip in half]),
        "noisy": np.clip(half + random.normal(0, 25, half.shape), 0, 255).astype(np.uint8),
        "other": clips("kitti/2011_09_26_image_02.mp4", range(0, 64, 16), 1),
        "shuffled": random.permutation(half.reshape(-1, 256, 448, 3)).reshape(half.shape),
    }
    scores = {name: [s.value for s in compare(real, filled(backbones, other))] for name, other in others.items()}
    print(scores)
    for name in ("blurred", "noisy", "other"):
        assert scores[name][0] > 2 * scores["half"][0]
        assert scores[name][1] > 2 * scores["half"][1]
    assert scores["shuffled"][0] == pytest.approx(scores["half"][0], rel=1e-6)
    assert scores["shuffled"][1] > 1.2 * scores["half"][1]
