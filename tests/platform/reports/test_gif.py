import io

from PIL import Image

from sparring.platform.reports.gif import to_gif, to_image


def test_a_single_frame_is_a_gif_too():
    gif = Image.open(io.BytesIO(to_gif([to_image("one move")], [1500])))
    assert (gif.n_frames, gif.info["duration"]) == (1, 1500)
