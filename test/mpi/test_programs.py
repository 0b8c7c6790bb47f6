"""A user's program finds the module, and its types work under mpirun."""

from api.harness import ALL_BUT_ALGORITHM, ApiTest
from layouts.harness import workspace

from mpi.harness import MpiTest, workers


class ProgramTest(MpiTest, ApiTest):
    def test_a_users_types_give_what_the_built_in_ones_give(self):
        self.use()
        self.run_job(workspace("one"))
        for parts, collectives in ((ALL_BUT_ALGORITHM, True), (["algorithm"], False)):
            self.use(*parts)
            log = self.under(2).run_job(workers(2))
            self.assertEqual("among themselves" in log, collectives)
            self.assert_as_one_worker()
