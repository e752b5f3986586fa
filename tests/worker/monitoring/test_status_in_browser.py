def test_the_page_fits_a_phone_and_sees_the_real_workers(server, phone, assert_accessible):
    server.run("add-site", "status")
    server.add_user("status-admin", "status", "admin")
    server.sign_in(phone, "status-admin")
    phone.goto(f"{server.url}/sites/status/admin/")
    phone.get_by_role("link", name="Status", exact=True).last.click()
    phone.get_by_text("Running", exact=True).nth(2).wait_for()
    assert_accessible(phone)
