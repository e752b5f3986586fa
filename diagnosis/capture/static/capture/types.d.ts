// The records that the capture pages keep and exchange.

/** Who sends the photos: the owner of a paired phone, or else the person who is signed in. */
export interface Sender {
  token?: string;
  owner: string;
  person: string;
  site: string;
  siteName: string;
  isDemo: boolean;
}

/** A slide by its id, or by both codes of a label that the server has not seen yet. */
export interface SlideRef {
  slide: string;
  serverId?: number;
  patient?: string;
}

/** A slide in the list of those that wait. */
export interface Listed {
  id: number;
  slide: string;
  patient: string;
  is_urgent: boolean;
  is_exact: boolean;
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

export interface Frames {
  kept: number;
  /** How many were ever dropped for a fault, and the words to show if most were. */
  lost: number;
  warning: string;
  /** Of the frames that were asked about, those still to analyse, and those that were dropped. */
  waiting: number[];
  dropped: { id: number; flags: string[]; advice: string }[];
}

/** The server's answer about one slide. It is never stored. */
export interface Check {
  state: string;
  id?: number;
  slide?: string;
  patient?: string;
  round?: number;
  // Only for the slide on screen.
  name?: string;
  retention?: string;
  fields?: Field[];
  totals?: Total[];
  frames?: Frames;
  /** Null where they are kept from this person. A picture comes only once. */
  suspects?: { ref: string; picture?: string }[] | null;
}

export interface Slide extends SlideRef {
  id: string;
  owner: string;
  person: string;
  startedAt: number;
  /** "unchecked", "ready", or the question that a person must answer. */
  state: string;
  round?: number;
  /** A person agreed to reopen the slide as it was closed in this round. */
  reopenRound?: number;
  isScanned?: boolean;
}

export interface Photo {
  id: string;
  slideId: string;
  /** Its place among the slide's photos. A frame has its time here. */
  number: number;
  /** "thick" or "thin". Without it, the server tells from the picture. */
  film?: string;
  isFrame?: boolean;
  /** The id of a softer frame of the same place. */
  replaces?: string;
  fieldId?: number;
  refusal?: string | null;
}

export interface Stored {
  sender?: Sender;
  slides: Slide[];
  photos: Photo[];
}

/** Where a scan's frames come from. */
export interface Source {
  picture: HTMLVideoElement | HTMLCanvasElement;
  /** The time of the frame that it shows, in seconds, or null while it has none. */
  time: () => number | null;
  /** Set by the scan. The source calls it with the reason when it has no more frames. */
  onEnd?: (reason: string) => void;
  /** Only a recording can go on from where a scan ended. */
  resume?: () => Promise<void>;
  stop: () => void;
  close?: () => void;
}
