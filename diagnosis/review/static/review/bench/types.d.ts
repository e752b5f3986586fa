// The shapes that the bench's modules share. Those named Api… are the REST API's.

export type Box = number[];
export type Group = "suspect" | "doubtful" | "counted" | "other" | "marked";

/** What a person, or else the model, says of a cell. */
export interface Mark {
  name: string;
  stage: string;
  source: string;
  box: Box;
  singly: boolean;
  how: string;
}

export interface ApiCell extends Mark {
  id: string;
  field_id: number;
  author: string | null;
  model_name: string;
  p_infected: number | null;
  suggestion: string;
  group: Group | "";
  tile: number | null;
}

export interface Field {
  id: number;
  number: number;
  status: string;
  film: "thin" | "thick";
  failure: string;
  photo_deleted_at: string | null;
  width: number;
  height: number;
  warnings: { name: string; advice: string }[];
  verdict: string | null;
  reason: string | null;
  parasites: number;
  undecided: number;
}

export interface Finding {
  outcome: string;
  urgent: boolean;
  headline: string;
  brief: string;
  details: string[];
  tone: string;
  per_ul: number | null;
  has_gametocytes: boolean;
  films: { thin: ManualCount | null; thick: (ThickCount & { method: string }) | null };
}

export interface Blocker {
  code: string;
  message: string;
  field_id: number | null;
}

export interface Verdict {
  name: string;
  reason: string;
}

export interface ManualCount {
  red_cells: number;
  asexual: number;
  gametocytes: number;
}

export interface ThickCount {
  fields: number;
  white_cells: number;
  asexual: number;
  gametocytes: number;
}

export interface Answers {
  species: string[];
  stages: Record<string, string[]>;
  manual_count: ManualCount | null;
  thick_count: ThickCount | null;
}

/** The answer to an action. */
export interface ApiProgress {
  version: number;
  revision: number;
  finding: Finding;
  cells: ApiCell[];
}

export interface ApiReview extends ApiProgress, Answers {
  slide: string | null;
  patient: string | null;
  finished_at: string | null;
  finished_by: string | null;
  comment: string;
  cautions: string[];
  blockers: Blocker[];
  field_verdicts: Field[];
}

/** A cell as the bench shows it, unsaved changes included. */
export interface Cell extends Mark {
  ref: string;
  field: Field;
  p: number | null;
  suggestion: string;
  tile: number | null;
  /** The model called it infected. */
  suspect: boolean;
  confirmed: boolean;
  undecided: boolean;
  parasite: boolean;
  /** Still to do for this person. A microscopist is done with a cell once it has a proposal. */
  open: boolean;
}

/** New values by cell, by field and by name. Null deletes. */
export interface Change {
  labels?: Record<string, Mark | null>;
  verdicts?: Record<string, Verdict | null>;
  reading?: Partial<Answers>;
}

export interface Action {
  type: string;
  id?: string;
  version?: number;
  [name: string]: unknown;
}

/** An action, and what it does to the reading. */
export interface Step {
  action: Action;
  change: Change;
}

/** A step that the server has not confirmed yet. `before` is what the reviewer saw. */
export interface Entry extends Step {
  before?: Change;
  /** The film of each field that it names. Another film has other cells under the same keys. */
  films?: Record<number, string>;
  reading: number;
  at: number;
}

/** A cell, field or answer on which the reviewer and a colleague differ. */
export interface Clash {
  part: keyof Change;
  key: string;
  mine: any;
  theirs: any;
}

export interface Trouble {
  kind: "offline" | "signedOut" | "leased" | "closed" | "clash";
  message: string;
}

export interface Setup {
  reading: number;
  kind: string;
  user: string;
  outbox: string;
  confirms: boolean;
  diagnostic: boolean;
  urls: Record<string, string>;
  limits: Record<string, number>;
  films: Record<string, { labels: string[]; parasite: string; rule: Record<string, number> }>;
  text: Record<string, string>;
  names: Record<string, string>;
}
