// The records that the capture page keeps and exchanges.

export interface Pairing {
  token: string;
  owner: string;
  person: string;
  site: string;
  siteName: string;
  isDemo: boolean;
}

export interface Codes {
  patient: string;
  slide: string;
}

export interface Field {
  id: number;
  status: string;
  cells: string;
  suspects: number | null;
  /** Why to take it again. */
  advice: string;
  error: string;
  rejection: string;
}

/** One film's running total. */
export interface Total {
  counted: number;
  target: number;
  text: string;
  note: string;
}

/** The server's answer about one pair of codes. */
export interface Check {
  state: string;
  patient_id: number | null;
  round: number | null;
  name?: string;
  fields?: Field[];
  totals?: Total[];
}

export interface Slide extends Codes {
  id: string;
  owner: string;
  person: string;
  startedAt: number;
  /** "unchecked", "ready", or the question that a person must answer. */
  state: string;
  /** Who the patient code meant when it was first checked. */
  patientId?: number | null;
  round?: number | null;
  /** A person agreed to create the patient. It holds for one upload. */
  mayCreate?: boolean;
  /** A person agreed to reopen the slide as it was signed in this round. */
  reopenRound?: number | null;
  fields?: Field[];
  totals?: Total[];
  /** The photos that had been sent when `fields` was asked for. */
  askedAbout?: string[];
  /** Release 0.2.0 kept the patient's name here. The first check clears it. */
  about?: undefined;
}

export interface Photo {
  id: string;
  slideId: string;
  number: number;
  /** "thick" or "thin". Without it, the server tells from the picture. */
  film?: string;
  fieldId?: number;
  refusal?: string | null;
}

export interface Stored {
  pairing?: Pairing;
  slides: Slide[];
  photos: Photo[];
}
