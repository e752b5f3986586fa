// The last step of a reading: the finding, its species and comment, and the signature.

import { all, byId, setText } from "../../diagnosis/dom.js";
import { call } from "../../diagnosis/server.js";
import { showList, showMessage } from "./dialogs.js";
import { text, urls } from "./setup.js";

const dialog = byId("signing", HTMLDialogElement);
const speciesBoxes = all("[name=species]", HTMLInputElement);
const stageBoxes = (species) => all(`[data-stages-of=${species}] input`, HTMLInputElement);
const input = (id) => byId(id, HTMLInputElement);

export class Signing {
  #isBusy = false;
  /** The finding and patient that the signer has on screen. */
  #shown = "";
  /** The version of a signature that was sent and got no answer. */
  #unanswered = null;

  /** @param {import("./draft.js").Draft} draft */
  constructor(draft) {
    this.draft = draft;
    draft.addEventListener("change", () => dialog.open && this.#show());
    byId("species").addEventListener("change", (event) => this.#chooseSpecies(event.target));
    input("comment").addEventListener("input", () => {
      draft.set("comment", input("comment").value.trim());
    });
    byId("signing-form").addEventListener("submit", async (event) => {
      event.preventDefault();
      if (this.#isBusy) return;
      this.#isBusy = true;
      const refusal = await this.#submit(event.submitter.getAttribute("value"));
      this.#isBusy = refusal === undefined; // The page is being left.
      showMessage("signing-error", refusal);
      if (refusal) byId("signing-error").scrollIntoView({ block: "nearest" });
    });
  }

  /** Open the dialog on the server's own finding. Resolves once it is closed, or cannot open. */
  async open() {
    if (!(await this.draft.save({ reload: true })) || dialog.open) return;
    input("comment").value = this.draft.get("comment");
    showMessage("signing-error", "");
    this.#show();
    dialog.showModal();
    const needsSpecies = !byId("species").hidden && !this.draft.review.species.length;
    (needsSpecies ? speciesBoxes[0] : (input("reason") ?? all("#signatures button")[0])).focus();
    await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  }

  #show() {
    const { finding, cautions, blockers, slide, patient } = this.draft.review;
    const isPositive = finding.outcome === "positive";
    this.#shown = this.#whatIsSigned();
    setText(byId("subject"), [slide, patient && byId("patient").textContent].filter(Boolean).join(" · "));
    byId("finding").className = finding.tone;
    setText(byId("headline"), finding.headline);
    byId("urgent").hidden = !finding.urgent;
    showList("details", finding.details);
    showList("cautions", [...blockers.map((blocker) => blocker.message), ...cautions]);
    byId("species").hidden = !isPositive;
    byId("gametocytes").hidden = !this.#hasParasitesInPhotos();
    if (byId("telling")) {
      byId("telling").hidden = byId("preliminary").hidden = !isPositive;
      byId("told-help").hidden = !finding.urgent;
    }
    const chosen = this.draft.get("species");
    for (const box of speciesBoxes) {
      box.checked = box.value in chosen;
      all(`[data-stages-of=${box.value}]`)[0].hidden = !box.checked;
      for (const stage of stageBoxes(box.value)) {
        stage.checked = chosen[box.value]?.includes(stage.value) ?? false;
      }
    }
  }

  #whatIsSigned() {
    const { finding, patient, revision } = this.draft.review;
    return JSON.stringify([finding.films, finding.urgent, patient, revision]);
  }

  #hasParasitesInPhotos() {
    const { manual_count: manual, finding } = this.draft.review;
    const { thin, thick } = finding.films;
    const counts = [!manual && thin, thick?.method === "photos" && thick];
    return counts.some((count) => count && count.outcome === "positive");
  }

  #chooseSpecies(changed) {
    // "Not determined" and a named species exclude each other.
    const isNamed = (box) => box.value !== "undetermined";
    const fits = (box) => !speciesBoxes.includes(changed) || isNamed(box) === isNamed(changed);
    const ticked = (boxes) => boxes.filter((box) => box.checked).map((box) => box.value);
    const chosen = ticked(speciesBoxes.filter(fits)).map((name) => [name, ticked(stageBoxes(name))]);
    this.draft.set("species", Object.fromEntries(chosen));
    this.draft.save();
  }

  /** Resolves to the reason for a refusal, or to undefined when the page moves on. */
  async #submit(choice) {
    const { draft } = this;
    const shown = this.#shown;
    if (!(await draft.save())) {
      if (this.#wasSigned()) return this.#moveOn(choice);
      return draft.trouble === text.offline ? text.notSent : draft.trouble;
    }
    if (choice === "hand-over") return byId("hand-over", HTMLFormElement).submit();
    if (shown !== this.#whatIsSigned()) return text.changed;
    const { version, revision } = draft.review;
    const told = byId("telling")?.hidden === false ? input("told").value.trim() : "";
    if (choice === "preliminary") return this.#sendPreliminary({ version, revision, told });

    const reason = input("reason")?.value.trim();
    const asked = this.#hasParasitesInPhotos() ? input("gametocytes-seen").checked : null;
    const answer = await call(urls.sign, {
      version,
      revision,
      gametocytes_seen: asked,
      ...(reason && { reason }),
      ...(told && { told }),
    });
    if (answer.ok) return this.#moveOn(choice);
    if (answer.status === 0) this.#unanswered = version;
    await draft.save({ reload: true });
    return this.#wasSigned() ? this.#moveOn(choice) : (answer.body.detail ?? text.notSent);
  }

  #moveOn(choice) {
    this.draft.forget();
    if (choice === "next") return byId("next", HTMLFormElement).submit();
    return location.assign(urls.done);
  }

  /** Whether a signature that seemed to fail was in fact stored, and only its answer was lost. */
  #wasSigned() {
    const { review } = this.draft;
    return Boolean(review.finished_by) && review.version === this.#unanswered;
  }

  async #sendPreliminary(values) {
    if (!values.told) {
      input("told").focus();
      return text.sayWho;
    }
    const answer = await call(urls.preliminary, values);
    if (answer.ok) return location.assign(answer.body.url);
    await this.draft.save({ reload: true });
    return answer.body.detail ?? text.notSent;
  }
}
