import io

from matplotlib.image import imread

from rspn.training.monitoring.picture import Arrow, Box, diagram


def test_an_arrow_shows_its_head_at_the_box_that_reads():
    boxes = {name: Box(f"{name}\nwith a long label", "white") for name in "ab"}
    png = diagram(boxes, [Arrow("a", "b", colour="red")]).encoded("png")
    red, green, *_ = imread(io.BytesIO(png)).T
    thickness = (red - green).clip(0).sum(1)
    assert thickness.max() > 3 * thickness[len(thickness) // 2] > 0
    assert thickness.argmax() > len(thickness) / 2
