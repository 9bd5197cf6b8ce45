/** The key in `_meta` of the extension's values, and of its parameters on the compensation tool. */
export const META_KEY = "holdback/compensation";

export const COMPENSATION_TOOL = "holdback_compensate";

export interface ToolResult {
  [key: string]: unknown;
  content?: unknown[];
  structuredContent?: unknown;
  isError?: boolean;
}
