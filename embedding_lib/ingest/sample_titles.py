"""Readable titles for generated works: a different one for every work number, naming its topic."""


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


TOPICS = _words(
    """coronavirus, influenza, dengue, malaria, tuberculosis, measles, rabies, cholera, norovirus, hepatitis, Ebola,
    Zika"""
)
_ADJECTIVES = _words(
    """Rapid, Early, Seasonal, Regional, Global, Molecular, Clinical, Genetic, Structural, Comparative, Quantitative,
    Automated, Routine, Improved, Direct, Serial, Spatial, Temporal, Functional, Systematic"""
)
_ACTIVITIES = _words(
    """detection, surveillance, modelling, analysis, control, prediction, mapping, screening, profiling, monitoring,
    inhibition, tracing, imaging, estimation, assessment, prevention, characterisation, simulation, ranking, review"""
)
_ASPECTS = _words(
    """transmission, replication, immunity, outbreaks, antibodies, mutations, vaccines, reservoirs, mortality, shedding,
    resistance, symptoms, receptors, lineages, antigens, relapse, exposure, virulence, incidence, therapy"""
)
_HOSTS = _words(
    """children, adults, infants, travellers, nurses, students, farmers, bats, pigs, poultry, cattle, mice, ferrets,
    macaques, camels, dogs, horses, rodents, inpatients, households"""
)
_PLACES = _words(
    """Kenya, Brazil, India, Norway, Vietnam, Canada, Egypt, Peru, Japan, Ghana, Italy, Mexico, Nepal, Chile, Poland,
    Laos, Uganda, Spain, Korea, Fiji"""
)
_DESIGNS = _words(
    """cohort study, pilot study, field trial, case series, survey, reanalysis, simulation study, registry study,
    follow-up, multicentre study, first report, ten-year record, validation, screening study, panel study"""
)
_SLOTS = (_ADJECTIVES, _ACTIVITIES, _ASPECTS, _HOSTS, _PLACES, _DESIGNS)
_COMBINATIONS = 20**5 * 15
_STRIDE = 29_665_651  # coprime with the combinations, so no title repeats and neighbours differ in every word


def title_of(work: int) -> str:
    serial, topic = divmod(work, len(TOPICS))
    code, words = serial * _STRIDE % _COMBINATIONS, []
    for slot in _SLOTS:
        code, choice = divmod(code, len(slot))
        words.append(slot[choice])
    adjective, activity, aspect, host, place, design = words
    return f"{adjective} {activity} of {TOPICS[topic]} {aspect} among {host} in {place}: a {design}"
