"""Label files as people have them, and bad ones."""

import ast
import json
import os
import pprint
import threading

import numpy as np
import pytest

from cudavision.card import Card
from cudavision.export import read_labels
from support import models
from support.models import COLORS, flat_rgb
from support.pipelines import CPU, Pipeline, error_of_classify, process

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return models.save(models.MeanColor(), tmp_path_factory.mktemp("model") / "model.pt")


LABELS = ["röd färg", '緑, "green" <b>', "blue"]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LABELS).encode(),
        ("\r\n".join(LABELS) + "\r\n\r\n").encode("utf-8-sig"),
        "\r".join(LABELS).encode(),
        ("\n " + " \t\n".join(LABELS) + "\n").encode(),
        "\r\n".join(LABELS).encode("utf-16"),
        ("\ufeff" + "\n".join(LABELS)).encode("utf-16-be"),
    ],
    ids=["plain", "windows", "old-mac", "spaces", "utf-16", "utf-16-be"],
)
def test_label_files_as_people_save_them(content, tmp_path):
    (tmp_path / "labels.txt").write_bytes(content)
    carded = models.save(models.MeanColor(), tmp_path / "model.pt", Card(labels=COLORS))
    element = CPU.element("classify", model=carded, labels=tmp_path / "labels.txt", top_k=3)
    output = process(element, flat_rgb((255, 120, 0)))
    assert [label for label, _ in output.classes] == LABELS


@pytest.mark.parametrize("count", [0, 2, 4])
def test_label_count_that_differs_from_the_outputs(model, count, tmp_path):
    (tmp_path / "labels.txt").write_text("name\n" * count)
    error = error_of_classify(model, labels=tmp_path / "labels.txt")
    assert f"has {count} labels" in error
    assert "has 3 outputs" in error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("röd\ngrön\nblå".encode("latin-1"), "not UTF-8"),
        (b"a\0\nb\nc", "not UTF-8"),
        (b"a" * (17 << 20), "16 MiB"),
    ],
    ids=["missing", "latin-1", "binary", "huge"],
)
def test_bad_label_file(model, content, cause, tmp_path):
    if content:
        (tmp_path / "labels.txt").write_bytes(content)
    error = error_of_classify(model, labels=tmp_path / "labels.txt")
    assert cause in error
    assert "labels.txt" in error


FORMS = {
    "lines": "\n".join,
    "synsets": lambda names: "".join(f"n{i:08} {name}\n" for i, name in enumerate(names)),
    "numbered": lambda names: "".join(f"{i}: {name}\n" for i, name in enumerate(names)),
    "sorted-as-text": lambda names: "".join(
        sorted(f"{i};{name}\n" for i, name in enumerate(names))
    ),
    "semicolons": lambda names: ";".join(names) + ";\n\n",
    "json-list": lambda names: json.dumps(names, indent=1),
    "json-map": lambda names: json.dumps(
        dict(reversed(list(enumerate(names)))), ensure_ascii=False
    ),
    "json-pairs": lambda names: json.dumps({i: [f"n{i:08}", name] for i, name in enumerate(names)}),
    "json-by-name": lambda names: json.dumps({name: i for i, name in enumerate(names)}),
    "hugging-face": lambda names: json.dumps(
        {"depths": [1, 2], "id2label": dict(enumerate(names))}
    ),
    "python-dict": lambda names: pprint.pformat(dict(enumerate(names)), width=60),
    "python-list": lambda names: f"[{', '.join(map(repr, names))},]",
}


def labels_read_from(path, count, folder):
    card = Card(input_width=count, input_height=1, resize="stretch", output="probabilities")
    model = models.save(models.Ramp(), folder / f"{count}.pt", card)
    element = CPU.element("classify", model=model, labels=path, top_k=1000)
    labels = [label for label, _ in process(element, flat_rgb(0)).classes]
    assert read_labels(path)[:1000] == labels  # as `cudavision export` reads them
    return labels


@pytest.mark.parametrize("form", FORMS)
def test_random_labels_in_each_form(form, tmp_path):
    random = np.random.default_rng(2)
    letters = list("ab 'c\",:\\{[(u7é猫")
    for encoding, line_end in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]:
        names = [f"x{''.join(random.choice(letters, 7))}{index}" for index in range(12)]
        (tmp_path / "labels").write_bytes(
            FORMS[form](names).replace("\n", line_end).encode(encoding)
        )
        assert labels_read_from(tmp_path / "labels", 12, tmp_path) == names


@pytest.mark.parametrize(
    "text",
    [
        r"""{0:'a: b',1:u'it\'s "so"',2:"caf\xe9 \u732b\\"}""",
        r"""[('n01', '#1 & *2'), ('n02', 'null'), ('n03', '[x], {y}\t'),]""",
        "{\r\n\t0: '1',\r\n\t1: '\\U0001f600',\r\n\t2: '- yes'\r\n}\r\n",
    ],
)
def test_printed_python_reads_as_python_does(text, tmp_path):
    (tmp_path / "labels").write_text(text)
    value = ast.literal_eval(text)
    names = list(value.values()) if isinstance(value, dict) else [name for _, name in value]
    assert read_labels(tmp_path / "labels") == names


def test_json_with_a_comma_too_many(tmp_path):
    (tmp_path / "labels").write_text(r'["\ud83d\ude00", 1e+20, "a\/b",]')
    assert read_labels(tmp_path / "labels") == ["\U0001f600", "1e+20", "a/b"]


def test_export_reads_labels_from_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=["a\nb\n"]).start()
    assert read_labels(tmp_path / "pipe") == ["a", "b"]


@pytest.mark.parametrize(
    "names", [["[background]", "a", "b"], ["1 euro", "2 euros", "5 euros"], ["0", "1", "2"]]
)
def test_lines_that_only_look_like_another_form(names, tmp_path):
    (tmp_path / "labels").write_text("\n".join(names))
    assert labels_read_from(tmp_path / "labels", 3, tmp_path) == names


@pytest.mark.parametrize(
    ("name", "count", "second", "last"),
    [
        ("deepstream_vehiclemake.txt", 20, "audi", "volkswagen"),
        ("imagenet_deepstream_derived.txt", 1000, "goldfish", "toilet tissue"),
        ("imagenet_index_to_name.json", 1000, "goldfish", "toilet_tissue"),
        ("imagenet_lines_1001_background.txt", 1001, "tench, Tinca tinca", "ear, spike, capitulum"),
        ("imagenet_lines_derived.txt", 1000, "goldfish", "toilet tissue"),
        ("imagenet_synset_words.txt", 1000, "goldfish, Carassius auratus", "toilet tissue, toilet"),
        ("imagenet_synsets_only.txt", 1000, "n01443537", "n15075141"),
    ],
)
def test_real_files(data, name, count, second, last, tmp_path):
    labels = labels_read_from(data / "labels" / name, count, tmp_path)
    assert labels[1] == second
    assert labels[-1].startswith(last)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('["a", "b", "c"', "Check that it is whole"),
        ("{0: 'a', 1: 'b', 2: 'c}", "Check that it is whole"),
        ('{"1": "a", "2": "b", "3": "c"}', "no label for the index 0"),
        ('{"a": 0, "b": 1, "c": 1}', "two labels for the index 1"),
        ('{"hidden_size": "768"}', '"hidden_size", which is no index'),
        ('["a", null, "c"]', "JSON null where a label should be"),
        ("[" * 100_000 + "]" * 100_000, "JSON array where a label should be"),
        ('// mine\n["a",\n"b", "c"]', "has no comments"),
        ('[["a", 0], ["b", 1], ["c", 2]]', "JSON number where a label should be"),
        ("background\na\nb\nc", 'If the first, "background", is'),
        ("['a', 'b', 'c'] ['d']", "Check that it is whole"),
        ("['a', 'b', 'c']]", "Check that it is whole"),
        ("['a', b, 'c']", "Check that it is whole"),
        ("['a', &x 'b', *x]", "a stray &"),
        ("['a', " + "[" * 100_000, "Check that it is whole"),
        pytest.param(
            "['a', " + "0," * 2**20 + "]", "over a million parts", marks=pytest.mark.heavy
        ),
    ],
    ids=range(16),
)
def test_malformed_file(model, text, cause, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    error = error_of_classify(model, labels=tmp_path / "labels.txt")
    assert cause in error
    assert "labels.txt" in error


def test_damaged_files_load_or_are_named(model, tmp_path):
    random = np.random.default_rng(3)
    path = tmp_path / "labels.txt"
    element = CPU.element("classify", model=model, input_width=8, input_height=8)
    with Pipeline.around(element):  # keeps the model loaded
        for form in list(FORMS.values()) * 10:
            text = form(COLORS)
            cut = random.integers(len(text))
            path.write_text(text[:cut] + random.choice(list("\"'{}[](),:\\u9")) + text[cut + 1 :])
            with Pipeline.around(f"{element} labels={path}") as pipeline:
                errors = pipeline.take("error")
                assert str(path) in errors[0] if errors else pipeline.process(flat_rgb(9)).classes
