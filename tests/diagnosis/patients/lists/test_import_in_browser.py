from playwright.sync_api import expect

KNOWN = "Code,Name,Sex\nK-1,Aïssa Diop,F\nK-2,John Otieno,\n"
WARD = """Ward 4

Code;Name;Sex;DOB;Age;Village
k-1;Awa Ndiaye;F;01/02/1990;;Ahero
K-2;John Otieno;M;03/04/1985;;Ahero
007;Peter Oloo;M;;34;Kombewa
"""


def test_an_admin_imports_a_list_on_a_phone(server, phone, assert_accessible):
    def choose(text):
        file = {"name": "ward 4.csv", "mimeType": "text/csv", "buffer": text.encode()}
        phone.get_by_label("Patient list").set_input_files(file)
        phone.get_by_role("button", name="Preview the list").click()

    server.run("add-site", "lists")
    server.add_user("list-admin", "lists", "admin")
    server.sign_in(phone, "list-admin")
    phone.goto(f"{server.url}/sites/lists/admin/import-patients/")
    assert_accessible(phone)
    choose(KNOWN)
    phone.get_by_role("button", name="Import the list").click()

    choose(WARD)
    phone.get_by_label("Day first").check()
    phone.get_by_role("button", name="Read the list again").click()
    phone.get_by_label("Leave these rows out").check()
    expect(phone.get_by_role("row", name="K-2")).to_contain_text("3 Apr 1985")
    assert_accessible(phone)
    phone.get_by_role("button", name="Import the list").click()
    summary = "New patients: 1. Details added: 1. Already here: 0. Left out: 1."
    phone.get_by_text(summary).wait_for()
