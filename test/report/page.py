"""Reads report.html as a person would: tables by their text, charts by their axes."""

import math
from xml.etree import ElementTree


def text_of(element):
    return "".join(element.itertext())


def number(text):
    scale = {"k": 1e3, "M": 1e6}.get(text[-1])
    return float(text[:-1]) * scale if scale else float(text.replace(",", ""))


def scale_of(svg, kind, coordinate, logarithmic=False):
    """The function from a coordinate to what the axis says there."""
    ticks = svg.findall(f"text[@class='{kind}']")
    ends = [(float(t.get(coordinate)), number(t.text)) for t in (ticks[0], ticks[-1])]
    (a, low), (b, high) = ends
    if logarithmic:
        return lambda at: low * math.exp((at - a) / (b - a) * math.log(high / low))
    return lambda at: low + (at - a) / (b - a) * (high - low)


class Page:
    def __init__(self, workspace):
        self.text = (workspace / "report.html").read_text()
        start, end = self.text.index("<body>"), self.text.rindex("</html>")
        self.body = ElementTree.fromstring(self.text[start:end])

    def find(self, name):
        return self.body.find(f".//*[@id='{name}']")

    def says(self, name):
        return text_of(self.find(name))

    def summary(self):
        return {tile[0].text: tile[1].text for tile in self.find("summary")}

    def rows(self, name):
        return [[text_of(cell) for cell in row] for row in self.find(name).iter("tr")]

    def matrix(self):
        """Without its headings, recall and precision."""
        rows = self.rows("matrix")[1:-1]
        return [[int(number(cell or "0")) for cell in row[1:-1]] for row in rows]

    def layer_times(self):
        """Whether forward, backward and update have a time, by layer."""
        table = self.body.findall(".//table[@class='list layers']")[-1]
        rows = [[text_of(cell) for cell in row] for row in table.iter("tr")]
        return {row[0]: [cell != "–" for cell in row[1:4]] for row in rows[1:]}

    def boxes(self):
        """The name, type, shape and parameters of each layer."""
        return [box[0].text.split("\n") for box in self.find("net").iter("g")]

    def charts(self):
        """The points of each series of each chart, by their names."""
        charts = {}
        for figure in self.body.iter("figure"):
            caption, svg = figure
            step = scale_of(svg, "step", "x")
            value = scale_of(svg, "value", "y", "log scale" in text_of(caption))
            charts[caption[0].text] = {
                line[0].text: [
                    (step(float(x)), value(float(y)))
                    for x, y in (
                        point.split(",")
                        for point in line.find("polyline").get("points").split()
                    )
                ]
                for line in svg.iter("g")
            }
        return charts
