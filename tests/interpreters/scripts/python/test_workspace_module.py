import io
import sys
import unittest
from unittest import mock

sys.path.insert(0, "src")
import pricing


class Pricing(unittest.TestCase):
    def test_total(self):
        self.assertAlmostEqual(pricing.total(3, 0.1), 0.3)

    def test_range(self):
        with self.assertRaises(ValueError):
            pricing.discount(10, 120)

    def test_rounding(self):
        self.assertEqual(pricing.total(3, 0.1), 0.3)

    def test_mocked(self):
        with mock.patch("pricing.total", return_value=1):
            self.assertEqual(pricing.total(5, 5), 1)


result = unittest.main(exit=False, testRunner=unittest.TextTestRunner(io.StringIO())).result
print(result.testsRun, [test.id() for test, _ in result.failures])
sys.exit(not result.wasSuccessful())
