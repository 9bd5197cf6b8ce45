/** @module Interface holdback:core/types@0.1.0 **/
export interface Failure {
  code: string,
  message: string,
  detail: string,
}
export interface HttpRequest {
  method: string,
  url: string,
  headers: Array<[string, string]>,
  body?: string,
  credential: string,
}
export interface Action {
  kind: string,
  ticket: string,
  request?: HttpRequest,
  detail: string,
}
export interface AuditRecord {
  seq: number,
  event: string,
  line: string,
}
