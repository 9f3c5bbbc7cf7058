import pytest

import dyckbench
from dyckbench.leaderboard.ranking import rank_entries
from dyckbench.leaderboard.site.headline import build_headline
from dyckbench.leaderboard.site.tables import build_track_tables
from dyckbench.tracks.catalog import find_track
from dyckbench.tracks.tags import TAGS

# The depth ladder has 19 rungs, of which 6 are within the training limit.
PERFECT_WITHIN_LIMIT, PERFECT = [200] * 6, [200] * 19


def load_board():
    return dyckbench.read_board("leaderboards/entries")


def rank_headline_task(track=TAGS):
    return rank_entries(load_board(), track, track.headline[0])


def compute_ranks(track=TAGS):
    return [(ranked.board_entry.name, ranked.rank) for ranked in rank_headline_task(track)]


def test_entries_rank_by_horizon_then_within_per_kind(write_entry):
    write_entry("fitted", [*PERFECT_WITHIN_LIMIT, 0])
    write_entry("less-accurate", [190, *PERFECT_WITHIN_LIMIT[1:], 0])
    write_entry("failed", [99])
    write_entry("extrapolating", [120] * 7 + [0])
    write_entry("equal", [*PERFECT_WITHIN_LIMIT, 0])
    write_entry("stack", PERFECT, kind="purpose-built")
    write_entry("oracle", PERFECT, kind="programmed")
    assert compute_ranks() == [
        ("extrapolating", 1),
        ("equal", 2),
        ("fitted", 2),
        ("less-accurate", 4),
        ("failed", 5),
        ("stack", 1),
        ("oracle", None),
    ]


def test_recovery_after_first_failure_does_not_count(write_entry):
    write_entry("recovering", [200, 99, *PERFECT[2:]])
    write_entry("steady", [200, 200, 0])
    assert compute_ranks() == [("steady", 1), ("recovering", 2)]


def test_rank_requires_beating_best_heuristic_baseline_on_one_key(write_entry):
    write_entry("oracle", PERFECT, kind="programmed")
    write_entry("window", [200, 90], kind="programmed")
    write_entry("random", [0], kind="programmed")
    write_entry("better", [200, 91])
    write_entry("equal", [200, 90])
    write_entry("language-model", [20], kind="pretrained")
    assert compute_ranks()[:3] == [("better", 1), ("equal", None), ("language-model", None)]
    table = build_track_tables(load_board(), TAGS)[1]
    assert "on horizon (window: 5.8) or within (window: 24.2)" in table.note
    assert [row.remarks for row in table.rows[:3]] == [
        ["has not learned its training range"],
        ["no better than the best heuristic baseline", "has not learned its training range"],
        ["no better than the best heuristic baseline"],
    ]


@pytest.mark.parametrize(
    "fields",
    [{"code": {"package": "external", "version": "1"}}, {"options": {"size": 500}, "changed_options": {"size": 500}}],
    ids=["external-package", "changed-options"],
)
def test_custom_programmed_entry_does_not_raise_threshold(write_entry, fields):
    write_entry("deep-stack", [*PERFECT[1:], 0], kind="programmed", **fields)
    write_entry("net", [*PERFECT_WITHIN_LIMIT, 0])
    write_entry("never-correct", [0])
    assert compute_ranks()[:2] == [("net", 1), ("never-correct", None)]


def test_entry_without_primary_split_is_unranked(write_entry):
    write_entry("length-only", [200] * 10, split="length")
    (ranked,) = rank_headline_task()
    assert (ranked.rank, ranked.unranked_reason) == (None, "a rank needs a run on depth")


def test_text_track_has_separate_table_and_ranking_keys(write_entry):
    write_entry("tagger", PERFECT)
    write_entry("deep", [200] * 5 + [0], track="text")
    write_entry("shallow", [200] * 4 + [10], track="text")
    assert compute_ranks(find_track("text")) == [("deep", 1), ("shallow", 2)]
    headings = [column.heading for column in build_track_tables(load_board(), find_track("text"))[1].columns]
    assert headings[:6] == ["rank", "possible ranks", "depth horizon", "× limit", "depth reach", "length horizon"]


@pytest.mark.parametrize(
    ("ladders", "verdict", "evidence"),
    [
        ([], "There is no result yet.", "No learned model"),
        ([[0]], "do not generalise past", "the only architecture, model-0, is correct on under half of the rows"),
        ([[200, 150]], "do not generalise past", "up to depth 6.0, where its evaluation stopped."),
        ([[200] * 5 + [0], [0]], "do not generalise past", "The next architecture, model-1, has a horizon of <4."),
        ([[0], [200] * 8 + [0]], "only partially", "depth 19.0 (its median horizon, 1.4× the limit). It stays"),
        ([PERFECT], "has reached the last rung", "up to depth 512, where the test ends."),
    ],
)
def test_headline_verdict_depends_only_on_learned_entries(write_entry, ladders, verdict, evidence):
    write_entry("stack", PERFECT, kind="purpose-built")
    for index, ladder in enumerate(ladders):
        write_entry(f"model-{index}", ladder)
    headline = build_headline(load_board(), TAGS)
    assert verdict in headline.verdict
    assert evidence in headline.evidence
