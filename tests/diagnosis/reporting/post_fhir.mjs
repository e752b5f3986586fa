// Posts a JSON list of transactions from stdin to Medplum's FHIR router, over a store in memory,
// and prints what it holds after each. The step "rename" stands for the receiver's own edit.

import { json } from "node:stream/consumers";
import { stdin, stdout } from "node:process";

import { indexSearchParameterBundle, indexStructureDefinitionBundle, isOk } from "@medplum/core";
import { readJson } from "@medplum/definitions";
import { FhirRouter, MemoryRepository } from "@medplum/fhir-router";

for (const name of ["types", "resources"]) indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${name}.json`));
indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));

const [router, store, states] = [new FhirRouter(), new MemoryRepository(), []];

async function post(body) {
  const request = { method: "POST", url: "/", pathname: "", params: {}, query: {}, body };
  const [outcome, answer] = await router.handleRequest(request, store);
  const failed = isOk(outcome) ? answer.entry.filter(({ response }) => !response.status.startsWith("2")) : [outcome];
  if (failed.length) throw new Error(JSON.stringify(failed));
}

for (const step of await json(stdin)) {
  if (step === "rename") await store.updateResource({ ...states.at(-1).Patient[0], name: [{ text: "Renamed" }] });
  else await post(step);
  const held = {};
  for (const resourceType of ["DiagnosticReport", "Observation", "Patient", "Specimen"]) {
    held[resourceType] = await store.searchResources({ resourceType, count: 100 });
  }
  states.push(held);
}

stdout.write(JSON.stringify(states));
