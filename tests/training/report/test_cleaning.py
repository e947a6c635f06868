from tests.support.browser import NARROW, expect, overflows
from tests.training.clean.test_clean_command import HOSTILE, clean, hourly


def test_the_report_draws_offline_on_a_phone_and_a_name_is_no_markup(tmp_path, visit):
    clean(tmp_path, hourly(**{HOSTILE: [1.5, 7999, 2.5, 0.5]}), "--report", tmp_path / "r.html")
    page = visit((tmp_path / "r.html").as_uri(), offline=True, **NARROW)
    page.locator(".close-up summary").click()
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    expect(page.locator(".close-up")).to_contain_text(f"{HOSTILE} read 7999, and now has 2.")
    assert not overflows(page)
