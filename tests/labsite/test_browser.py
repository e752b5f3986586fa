"""From the link that `up` prints to a colleague's first sign-in, in a real browser."""

import re

from playwright.sync_api import expect


def test_set_up_a_lab_and_add_a_colleague(installation, new_page, phone, assert_accessible):
    installation.start()
    page = new_page(timezone_id="Africa/Nairobi")
    page.goto(re.search(r"http\S+/setup/\S+", installation.log.read_text()).group())
    assert_accessible(page)
    expect(page.get_by_label("Time zone")).to_have_value("Africa/Nairobi")
    page.get_by_label("Full name").fill("First Admin")
    page.get_by_label("Username").fill("first")
    page.get_by_label("Password", exact=True).fill(installation.password)
    page.get_by_label("Password confirmation").fill(installation.password)
    page.get_by_label("Site name").fill("District laboratory")
    page.get_by_label("Site code").fill("district")
    page.get_by_role("button", name="Create and sign in").click()

    page.get_by_role("link", name="Admin", exact=True).click()
    page.get_by_role("link", name="Add a person").click()
    page.get_by_label("Full name").fill("<b>Second</b> Admin")
    page.get_by_label("Username").fill("second")
    page.get_by_label("Role").select_option("admin")
    page.get_by_role("button", name="Add").click()

    phone.goto(page.locator(".secret").inner_text())
    phone.get_by_label("New password", exact=True).fill(installation.password)
    phone.get_by_label("New password confirmation").fill(installation.password)
    phone.get_by_role("button", name="Save and sign in").tap()
    expect(phone.locator(".account-menu summary")).to_have_text("<b>Second</b> Admin")
    admin = "sites/district/admin"
    for path in ("account", admin, f"{admin}/settings", f"{admin}/audit"):
        phone.goto(f"{installation.url}/{path}/")
        assert_accessible(phone)

    page.get_by_role("link", name="Done").click()
    page.get_by_role("link", name="<b>Second</b> Admin").click()
    assert_accessible(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("is removed")).to_be_visible()
    phone.reload()
    expect(phone.get_by_role("heading", name="Sign in")).to_be_visible()
    assert_accessible(phone)
