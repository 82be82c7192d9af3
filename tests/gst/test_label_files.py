"""Label files as people have them, and bad ones."""

import ast
import csv
import gzip
import io
import json
import os
import pickle
import pprint
import threading

import numpy as np
import pytest
import yaml

from cudavision.card import Card
from cudavision.errors import CudavisionError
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


@pytest.mark.parametrize("count", [2, 4])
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
        (b"a\0\nb\nc", "is binary data"),
        (b"a" * (17 << 20), "16 MiB"),
        (b" \r\n\n", "is empty"),
    ],
    ids=["missing", "latin-1", "binary", "huge", "blank"],
)
def test_bad_label_file(model, content, cause, tmp_path):
    if content:
        (tmp_path / "labels.txt").write_bytes(content)
    error = error_of_classify(model, labels=tmp_path / "labels.txt")
    assert cause in error
    assert "labels.txt" in error


def as_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def shuffled(names, first):
    return [
        (i + first, names[i]) for i in np.random.default_rng(4).permutation(len(names)).tolist()
    ]


def indexed_forms(first):
    forms = {
        "spaces": lambda rows: "".join(f"{i:3} {name}\n" for i, name in rows),
        "markdown": lambda rows: "".join(f"{i}. {name}\n" for i, name in rows),
        "dict-body": lambda rows: ",\n".join(f"{i}: {name!r}" for i, name in rows),
        "csv": lambda rows: as_csv([("id", "name"), *rows]),
        "csv-quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
        "csv-index-last": lambda rows: as_csv(row[::-1] for row in rows),
        "tsv-index-last": lambda rows: as_csv(
            [("label", "index"), *(row[::-1] for row in rows)], delimiter="\t"
        ),
        "spaces-index-last": lambda rows: "".join(f"{name}  {i}\n" for i, name in rows),
        "map": lambda rows: json.dumps(dict(rows)),
        "map-by-name": lambda rows: json.dumps({name: i for i, name in rows}),
        "pairs": repr,
        "pairs-index-last": lambda rows: json.dumps([row[::-1] for row in rows]),
        "objects": lambda rows: json.dumps([{"name": name, "id": i} for i, name in rows]),
        "coco": lambda rows: json.dumps(
            {"images": [], "categories": [{"id": i, "name": name, "a": 1} for i, name in rows]}
        ),
        "yaml-objects": lambda rows: yaml.dump([{"id": i, "label": name} for i, name in rows]),
        "ultralytics": lambda rows: yaml.dump({"path": "..", "names": dict(rows)}, sort_keys=False),
    }
    return {
        f"{key}-from-{first}": lambda names, form=form: form(shuffled(names, first))
        for key, form in forms.items()
    }


MORE_FORMS = {
    "quoted": lambda names: as_csv(zip(names), quoting=csv.QUOTE_ALL),
    "csv-column": lambda names: as_csv(zip(names)),
    "list-body": lambda names: "".join(f"{name!r},\n" for name in names),
    "empty-columns": lambda names: "".join(f"{name};;\n" for name in names),
    "yaml-list": lambda names: yaml.dump(names, allow_unicode=True),
    "yaml-document": lambda names: yaml.dump(names, explicit_start=True),
    "yaml-flow": lambda names: yaml.dump({"nc": 12, "names": names}, default_flow_style=None),
    "assignment": lambda names: f"CLASSES = {pprint.pformat(tuple(names))}",
    "objects-in-order": lambda names: json.dumps([{"name": name} for name in names]),
    **indexed_forms(0),
    **indexed_forms(1),
}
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


@pytest.mark.parametrize("form", FORMS | MORE_FORMS)
def test_each_form_with_and_without_a_fence(form, tmp_path):
    random = np.random.default_rng(5)
    letters = list("ab 'c\",:{[(u7é猫Å入")  # the last two hold the byte of a line break in Latin-1
    for fence in "{}", "```\n{}\n```", "\n~~~text\r\n{}\r\n~~~\r\n":
        names = [f"x{''.join(random.choice(letters, 9))}{letter}" for letter in "abcdefghijkl"]
        (tmp_path / "labels").write_bytes(fence.format((FORMS | MORE_FORMS)[form](names)).encode())
        assert read_labels(tmp_path / "labels") == names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1 red car\n2 green car\n3 blue car", ["red car", "green car", "blue car"]),
        ("blue,2\ngreen,1\nred,0", COLORS),
        (",0\n0,red\n1,green\n2,blue", COLORS),
        ("blue;2.0\n;\ngreen;1.0\nred;0.0\n;", COLORS),
        ('"red";"green";"blue"', COLORS),
        ("0: crane\n1: crane\n2: owl", ["crane", "crane", "owl"]),
        ('{"0": 30, "1": 50, "2": 70}', ["30", "50", "70"]),
        ('{"1": 70, "2": 50, "3": 2.5}', ["70", "50", "2.5"]),
        ('{"0": 1, "1": 2, "2": 3}', ["1", "2", "3"]),
        ('{"1": 0, "10": 1, "2": 2}', ["1", "10", "2"]),
        ('{"id2label": {"0": 2, "1": 0, "2": 1}}', ["2", "0", "1"]),
        ("50,1\n30,0\n70,2", ["30", "50", "70"]),
        ("names: [no, 007, 1.50]", ["no", "007", "1.50"]),
    ],
)
def test_small_files_in_the_element_and_in_export(text, names, tmp_path):
    (tmp_path / "labels").write_text(text)
    assert labels_read_from(tmp_path / "labels", 3, tmp_path) == list(names)


def test_a_long_numbered_list_may_repeat_a_few_names(tmp_path):
    names = [f"kind {index % 97}x" for index in range(100)]
    (tmp_path / "labels").write_text("".join(f"{i} {name}\n" for i, name in enumerate(names)))
    assert read_labels(tmp_path / "labels") == names


SPACES = " " * 300_000


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"['a',{SPACES}'b'{SPACES},{SPACES}]", ["a", "b"]),
        (f"{SPACES}{{0{SPACES}: 'a{SPACES}'}}", [f"a{SPACES}"]),
        (f"a{SPACES}b{SPACES}1\nc{SPACES},0", ["c", f"a{SPACES}b"]),
        (f"0{SPACES}a\n1{SPACES}-b", ["a", "-b"]),
    ],
    ids=range(4),
)
def test_long_runs_of_spaces(text, names, tmp_path):
    """A pattern that backtracks over them would run for minutes, or give up."""
    (tmp_path / "labels").write_text(text)
    assert read_labels(tmp_path / "labels") == names


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *[(text, "is empty") for text in (b"", b"\xef\xbb\xbf", b"[]", b"{ }", b"```\n```", b";")],
        *[(pickle.dumps(COLORS, protocol), "is a Python pickle") for protocol in (0, 2, 5)],
        (gzip.compress(b"a\nb"), "gzip"),
        (b"PK\3\4\24\0", "ZIP archive"),
        (np.arange(99.0).tobytes(), "is binary data"),
        (b"item {\n  id: 1\n  name: 'a'\n}", "label map of TensorFlow"),
        (b"0: a\n1: b\n3: c", "no label for the index 2"),
        (b"c,\nb,1\na,0", 'not on "c,"'),
        (b"My classes\n0: a\n1: b", 'not on "My classes"'),
        (b"a,0\nb,1\nc,1", "two labels for the index 1"),
        (b'{"0": 30, "2": 70}', "no label for the index 1"),
        (b'[{"id": 1, "name": "a"}, {"id": 3, "name": "b"}]', "no label for the index 2"),
        (b'[{"id": 0, "colour": "a"}]', 'objects with "id" and "name"'),
        (b"names: [a, b\nnc: 2", "not valid YAML"),
        (b"names: &a [*a]", "past the limit"),
        (b"names:\n" + b"- a\n" * 2**18, "limit of 1 MiB"),
        (b"[" * 2**20 + b"[", "over a million brackets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal_names_its_cause(content, cause, tmp_path):
    (tmp_path / "labels").write_bytes(content)
    with pytest.raises(CudavisionError, match=cause) as refusal:
        read_labels(tmp_path / "labels")
    assert "as UTF-8" not in str(refusal.value)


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
    "names",
    [
        ["[background]", "a", "b"],
        ["1 euro", "2 euros", "5 euros"],
        ["0", "1", "2"],
        ["(0, 2)", "(4, 6)", "(8, 12)"],
        ["0 people", "1 person", "2 people"],
        ["1 star", "2 stars", "3 planets"],
        ["grade 0", "grade 1", "grade 2"],
        ["1:1", "4:3", "16:9"],
        ["1,000", "2,000", "3,000"],
        ['"big" and "small"', "'s-Hertogenbosch", '12"'],
        ["- a", "b,", "c"],
        ["none", "1 door", "2 windows"],
    ],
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
        ('{"2": "a", "3": "b", "4": "c"}', "no label for the index 0"),
        ('{"a": 0, "b": 1, "c": 1}', "two labels for the index 1"),
        ('{"hidden_size": "large"}', '"hidden_size", which is no index'),
        ('["a", null, "c"]', "JSON null where a label should be"),
        ("[" * 100_000 + "]" * 100_000, "JSON array where a label should be"),
        ('// mine\n["a",\n"b", "c"]', "has no comments"),
        ("background\na\nb\nc", 'If the first, "background", is'),
        ("['a', 'b', 'c'] ['d']", "Check that it is whole"),
        ("['a', 'b', 'c']]", "Check that it is whole"),
        ("['a', b, 'c']", "Check that it is whole"),
        ("['a', &x 'b', *x]", "Check that it is whole"),
        ("['a', " + "[" * 100_000, "Check that it is whole"),
    ],
    ids=range(14),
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
