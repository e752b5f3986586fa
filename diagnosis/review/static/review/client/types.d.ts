// The shapes that the bench and the tally share. Those named Api… are the REST API's.

export type Box = number[];
export type FilmName = "thin" | "thick";
export type Group = "suspect" | "doubtful" | "counted" | "other" | "marked" | "reserve";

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
  asked: boolean;
  undecided: boolean;
  shared?: boolean;
  tile: number | null;
}

export interface Field {
  id: number;
  number: number;
  status: string;
  film: FilmName;
  failure: string;
  photo_deleted_at: string | null;
  width: number;
  height: number;
  /** In a thick film, the scale of its tiles. With 0 each is cut by its own box. */
  white_cell_width: number;
  warnings: { code: string; name: string; advice: string }[];
  verdict: string | null;
  reason: string | null;
  parasites: number;
  unsure: number;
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
  density_from: string;
  films: Record<FilmName, Count | null>;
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

/** A film's totals by name. A thick film that was reported without counts has `stated` too. */
export type Count = Record<string, any>;

export interface Answers {
  species: string[];
  stages: Record<string, string[]>;
  manual_count: Count | null;
  thick_count: Count | null;
  comment: string;
  [name: string]: any;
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
  species_proposed_by: string | null;
  count_choices: { id: string; text: string; urgent: boolean }[];
  paged: boolean;
  second_look: boolean;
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
  /** It also lies in another photo, and counts there. */
  shared: boolean;
  confirmed: boolean;
  /** A reviewer must decide it: it is on a page so far, or a microscopist marked it. */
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
  action: Action & { id: string; version: number };
  before: Change;
  /** Of a cell that is added: the added cells that its field had until then. */
  neighbours?: string[];
  isSent?: boolean;
  /** The film of each field that it names. Another film has other cells under the same keys. */
  films?: Record<number, string | undefined>;
  reading: number;
  at: number;
}

/** A cell, field or answer on which the reviewer and a colleague differ. */
export interface Clash {
  part: keyof Change;
  key: string;
  mine: any;
  theirs: any;
  /** The colleague's added cell, where it may or may not be the one that the reviewer added. */
  twin?: string;
}

export interface Trouble {
  kind: "offline" | "signedOut" | "leased" | "closed" | "clash";
  message: string;
  /** Once the reading is closed: the state that its slide is in. */
  slideState?: string;
}

/** From this many asexual parasites on, counting is enough once `count` reaches `target`. */
export interface RuleRow {
  from_asexual: number;
  count: string;
  target: number;
}

export interface FilmSetup {
  labels: string[];
  parasite: string;
  rule: RuleRow[];
  /** The total that parasites are counted against. */
  reference: string;
  cells_per_ul: number;
  max_per_ul: number | null;
}

export interface Setup {
  reading: number;
  kind: string;
  user: string;
  outbox: string;
  confirms: boolean;
  diagnostic: boolean;
  patient: string | null;
  /** The page shows the photos, and so follows them as they come. */
  showsPhotos: boolean;
  urls: Record<string, string>;
  limits: Record<string, number>;
  films: Record<FilmName, FilmSetup>;
  text: Record<string, string>;
  names: Record<string, string>;
}
