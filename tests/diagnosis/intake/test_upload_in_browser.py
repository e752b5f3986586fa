"""The upload page against the real server and worker."""

from playwright.sync_api import expect

from tests.diagnosis import lab


def test_each_file_of_a_batch_gets_its_own_answer(server, page, assert_accessible):
    server.run("add-site", "uploads")
    server.add_user("moussa", "uploads", "microscopist")
    server.sign_in(page, "moussa")
    page.get_by_role("link", name="Upload", exact=True).click()
    page.get_by_label("Patient code").fill("<i>P1")
    page.get_by_label("Slide code").fill("UP")
    page.get_by_label("Film").select_option("thin")
    good = lab.photo()
    files = {"good.jpg": good, "report.jpg": b"%PDF-1.7", "again.jpg": good}
    page.get_by_label("Photos").set_input_files(
        [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()]
    )
    page.get_by_role("button", name="Upload", exact=True).click()
    batch = page.locator(".batch")
    for words in ("Analysed: 2 of 3", "patient <i>P1", "The file is not an image", "counted once"):
        expect(batch).to_contain_text(words)
    expect(page.get_by_label("Patient code")).to_be_empty()
    assert_accessible(page)
    batch.get_by_role("link", name="Open the slide").click()
    expect(page.locator("#fields li", has_text="Thin film · Red cells")).to_have_count(1)
