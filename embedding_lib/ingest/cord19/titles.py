"""When a title is no work at all."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# Patterns are matched against keys, so they hold no case, spaces or punctuation. A notice is recognised by its own
# wording wherever that stands. Anything that could be part of a real title must be the whole title.
_NOTICES = """
    submit your (next )?manuscript | ready to submit your research | convenient online submission
    we accept presubmission inquiries | open access (article|journal) distributed under
    under the terms (and conditions )?of the creative commons | under a creative commons .*licen[sc]e
    articles creative commons licen[sc]e | which permits (unrestricted |noncommercial )*use
    to view a copy of this licen[sc]e | neutral with regard to jurisdictional claims
    copyright holder for this preprint | no reuse allowed without permission | display the preprint in perpetuity
    which was not (certified by )?peer review | not subject to copyright under | it is made available under a
    prepublication history for this paper | authors? declares? (that|no) | author manuscript available in pmc
    ^pubmed abstract publisher full text | ^conflicts? of interests? statement | ^publishers? note
"""
_WHOLE_TITLES = """
    (geneva )?(switzerland )?(world health organi[sz]ation|who)+( geneva)?( switzerland)?
    (us )?(centers? for disease control( and prevention)?|cdc)+ | european centre for disease prevention and control
    world organi[sz]ation for animal health( oie)? | food and agriculture organi[sz]ation( of the united nations)?
    r foundation for statistical computing | (copyright )?[0-9]*the authors? | all rights reserved | copyright
    available( online)?( at| from)? | accessed( on)? | unpublished( work| data)? | in press | personal communication
    pubmed( central)? | crossref | google scholar | proc natl acad sci( usa)? | emerg infect dis | ibid | et al
    address for correspondence | license supplementary material and copyright | [0-9]+
    (supporting|supplementary|supplemental) (information|materials?|figures?|tables?|data|appendix|methods)
    (original|research|review) (article|paper|research) | (brief|short|rapid) (communication|report) | case report
    article | abstract | introduction | editorial | comment(ary)? | letters?( to the editor)? | correspondence
    dispatches | erratum | correction | corrigendum | references | acknowledge?ments? | (subject |author )?index
    peer review history | advance access publication | morbidity and mortality weekly report | access to
"""


def _alternatives(text: str) -> str:
    return "|".join(line.replace(" ", "") for line in text.strip().splitlines())


_BOILERPLATE = f"{_alternatives(_NOTICES)}|^({_alternatives(_WHOLE_TITLES)})$"


def are_boilerplate(keys: pa.Array) -> NDArray[np.bool_]:
    """Which keys are notices, publishers' names or section headings. As nodes they would tie unrelated papers."""
    return np.asarray(pc.match_substring_regex(keys, _BOILERPLATE))
