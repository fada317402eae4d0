// Adds an invocation's bits to those of the launch; see debug/passes/coverage.py.
void gb_cover(highp uint gb_word, highp uint gb_bits)
{
    highp uint gb_at = gb_coverage_start + gb_word;
    if (gb_coverage_start != 0u && (gb_bits & ~gb_report_words[gb_at]) != 0u)
        atomicOr(gb_report_words[gb_at], gb_bits);
}
