import { router } from "../trpc.ts";

export const listProcedures = router({});
