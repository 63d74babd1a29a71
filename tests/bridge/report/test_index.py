"""A batch's `index.html`, in a real browser."""

import json
import logging

import pytest
from playwright.sync_api import expect

from bridge.exports.report import view, write_index
from generator.errors import InputError
from tests.bridge.browsing import pixels
from tests.bridge.report.support import MARKUP, await_frame, crossing, number_in, saved_table, visited, write_output

ODD = "run #1 at 100%25 ?"


def job(folder, driving=None, adherence=None, **more):
    entry = {"folder": folder, "status": "done", "source": "/home/some one/tests/cut_in.xosc", "frames": 6, **more}
    entry |= {"score": {"driving_score": driving}} if driving is not None else {}
    return entry | ({"adherence": {"score": adherence, "flagged": adherence < 0.5}} if adherence else {})


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """The first job is as the earlier release left it, and the failed one has the folder of an earlier run."""
    folder = tmp_path_factory.mktemp("batch")
    for name in (ODD, "broken"):
        write_output(folder / name, crossing(6))
    for file in (folder / ODD).glob("report*"):
        file.unlink()
    cause = f"/home/some one/tests/cut_in.xosc: line 3: {MARKUP[0]}"
    jobs = [job(ODD, 9.5, 0.9), job(MARKUP[2], 100, 0.2, weather=MARKUP[1], parameters={MARKUP[3]: 1})]
    jobs += [job("broken", status="failed", fault="input", cause=cause), job("=cmd()", 20, 0.7)]
    jobs += [job(f"case-{number}", status="pending") for number in range(2000)]
    (folder / "batch.json").write_text(json.dumps({"command": "drive", "jobs": jobs}))
    return view(folder)


def test_jobs_sort_and_filter_and_lead_to_their_reports(browser, batch):
    with visited(browser, batch) as page:
        names = page.locator(".job > div > :first-child")
        expect(page.locator("#tiles")).to_contain_text("Jobs2,004")
        expect(page.locator(".note")).to_have_text(f"input: cut_in.xosc: line 3: {MARKUP[0]}")
        assert names.count() == 100 and page.locator("a[href*=broken]").count() == 0
        for title, order in [
            ("Driving score", [ODD, "=cmd()", MARKUP[2]]),
            ("Driving score", [MARKUP[2], "=cmd()", ODD]),
            ("Adherence", [MARKUP[2], "=cmd()", ODD]),
            ("Result", ["broken", MARKUP[2], "case-0"]),
        ]:
            page.get_by_role("button", name=title).click()
            assert names.all_text_contents()[:3] == order
        page.fill("#search", "CASE-199")
        expect(page.locator("#count")).to_have_text("11 of 2,004 jobs")
        page.fill("#search", "")
        page.get_by_role("button", name="Done").click()
        page.wait_for_url("**#result=done&sort=Result")
        page.reload()
        expect(names).to_have_text([ODD, "=cmd()"])
        page.wait_for_function("() => document.images[0].naturalWidth > 0")
        assert number_in(pixels(page.locator("img"))) == 3
        names.first.click()
        await_frame(page, 0)


def test_what_users_name_stays_text_and_their_folders_stay_out(browser, batch, tmp_path):
    sent = view(batch.parent, export=tmp_path / "sent.html")
    assert all("some one" not in page.read_text() for page in (batch, sent))
    with visited(browser, sent, "#sort=Adherence") as page:
        expect(page.locator("tbody tr").first).to_contain_text(f"{MARKUP[2]}cut_in.xosc · {MARKUP[3]}=1")
        page.wait_for_function("() => document.images[0].naturalWidth > 0")
        assert [page.locator(tag).count() for tag in ("img", "script", "a")] == [1, 2, 0]
        rows = saved_table(page, "#save")
    assert len(rows) == 2004 and [row["Job"] for row in rows[:2]] == [MARKUP[2], "'=cmd()"]
    assert (rows[0]["Weather"], rows[0]["Parameters"]) == (MARKUP[1], f"'{MARKUP[3]}=1")


def test_an_index_of_the_users_own_is_kept(tmp_path, caplog):
    (tmp_path / "index.html").write_text("mine")
    with caplog.at_level(logging.WARNING, "simreal"):
        write_index(tmp_path, {"command": "convert", "jobs": []})
    assert (tmp_path / "index.html").read_text() == "mine" and "is kept" in caplog.text


def test_a_job_cannot_lead_out_of_its_batch(tmp_path):
    with pytest.raises(InputError, match=r"batch\.json: jobs\.0\.folder"):
        write_index(tmp_path, {"command": "convert", "jobs": [job("../other")]})
