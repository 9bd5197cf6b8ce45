export declare const schema: string;
export declare const statements: string;
export declare const sqlite: string;
export declare const postgres: string;
