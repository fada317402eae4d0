from tools.stress_steps.contexts import Case


def test_each_step_of_the_stress_run():
    for step in dict.fromkeys(Case((0, 0, 0)).steps()):
        step()
