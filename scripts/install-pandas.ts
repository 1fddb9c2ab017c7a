/** Installs the readers that training sets are checked with. */
import { pipInstall } from "./venv.js";

pipInstall("pandas>=2.2,<4", "pyarrow");
