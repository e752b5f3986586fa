// The API's answers on maps, and what is said beside one.

export interface HeatMap {
  png: string;
  square: number[];
  reliable: boolean;
  stability: number;
  classifier_score: number;
  doubts: { text: string }[];
  /** In colour and as an outline, once the page has painted it. */
  picture: HTMLCanvasElement;
  outline: HTMLCanvasElement;
}

export interface Explanation {
  method?: string;
  status?: string;
  error?: string;
  map?: HeatMap;
}

/** Its two pictures come as PNG data, and the page paints them. */
export interface Comparison {
  k: number;
  methods: string[];
  reliable: boolean;
  [picture: string]: any;
}

export interface ExplainedCell {
  cell: string;
  explanations: Explanation[];
  comparisons: Comparison[];
}

export interface Verdict {
  badge?: string;
  tone?: string;
  words?: string;
}
